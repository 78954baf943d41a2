package main

import (
	"cmp"
	"fmt"
	"strings"
)

// newCCHeader turns clang-format off, so that generating needs no tool but Go.
func newCCHeader(guard string, includes ...string) *printer {
	p := newPrinter("//", 100)
	p.line("// clang-format off\n#ifndef %s\n#define %[1]s\n", guard)
	for _, include := range includes {
		p.line("#include %s", include)
	}
	return p
}

func ccPublicEnums(s *schema) *printer {
	const guard = "TFPLASMA_CC_CLIENT_ENUMS_H_"
	p := newCCHeader(guard, "<cstdint>", "<string_view>")
	p.line("\nnamespace tfplasma {\n")
	for _, e := range s.Enums {
		if e.CCPublic {
			ccEnum(p, e, "uint32_t") // A stored description has four bytes for a dtype, though a frame has one.
		}
	}
	p.line(`struct DTypeInfo {
  DType dtype;
  std::string_view name;  // It is TensorFlow's name, and also NumPy's except for strings.
  int64_t item_size;      // A string's item is its entry in the table of where each string ends.
};

// Every type that can be stored, including those that have no constant.
inline constexpr DTypeInfo kDTypes[] = {`)
	for _, v := range s.findEnum("DType").Values {
		p.line("    {DType{%d}, %q, %d},", v.Value, v.Text, v.ItemSize)
	}
	p.line("};\n\n}  // namespace tfplasma\n\n#endif  // %s", guard)
	return p
}

func ccEnum(p *printer, e enum, base string) {
	p.comment("", e.Doc)
	p.line("enum class %s : %s {", e.Name, base)
	for _, v := range e.namedValues() {
		p.comment("  ", v.Doc)
		p.line("  %s = %d,", ccConstant(v.Name), v.Value)
	}
	p.line("};\n")
}

func ccCodec(s *schema) *printer {
	const guard = "TFPLASMA_CC_CLIENT_PROTOCOL_H_"
	p := newCCHeader(guard,
		"<atomic>", "<cstdint>", "<optional>", "<string>", "<string_view>", "<vector>", `"cc/client/wire.h"`)
	p.line("\nnamespace tfplasma::internal::wire {\n")
	for _, c := range s.Constants {
		p.comment("", c.Doc)
		p.line("inline constexpr %s %s = %s;", ccType(fieldType(c.Type), true), ccConstant(c.Name), c.literal())
	}
	p.line("")
	for _, l := range s.Layouts {
		ccLayout(p, l)
	}
	for _, e := range s.Enums {
		if !e.CCPublic {
			ccEnum(p, e, primitives[fieldType(e.Type)].ccType)
		}
	}
	decoded := s.decodedInCC()
	for _, m := range s.Structs {
		if m.Variants != nil {
			p.comment("", m.Doc+" It is what Encode returns for one of: "+strings.Join(m.Variants, ", ")+".")
			p.line("using %s = std::string_view;\n", m.Name)
			continue
		}
		if union, tag := s.unionOf(m.Name); union != nil {
			ccStruct(p, m, fmt.Sprintf("uint8_t kTag = %d", tag))
		} else {
			ccStruct(p, m, fmt.Sprintf("size_t kLeastSize = %d", s.leastSize(fieldType(m.Name))))
		}
		ccEncoder(p, s, m)
		if decoded[m.Name] {
			ccDecoder(p, m)
		}
	}
	for _, r := range s.Requests {
		ccStruct(p, r.body(), fmt.Sprintf("uint32_t kKind = %d", r.kind))
		ccEncoder(p, s, r.body())
		if reply, ok := r.reply(); ok {
			ccStruct(p, reply, "")
			ccDecoder(p, reply)
		}
	}
	p.line("// Whether a client cannot undo this kind of request after it has given up on it.")
	p.line("constexpr bool IsLasting(uint32_t kind) {\n  switch (kind) {")
	for _, r := range s.Requests {
		if r.Lasting {
			p.line("    case %sRequest::kKind:", r.Name)
		}
	}
	p.line("      return true;\n    default:\n      return false;\n  }\n}\n")
	p.line("}  // namespace tfplasma::internal::wire\n\n#endif  // %s", guard)
	return p
}

// decodedInCC returns the names of the structs that a client reads.
func (s *schema) decodedInCC() map[string]bool {
	decoded := map[string]bool{}
	var mark func(fieldType)
	mark = func(t fieldType) {
		if item, ok := t.item(); ok {
			mark(item)
		} else if m := s.findStruct(t); m != nil {
			decoded[m.Name] = true
			for _, f := range m.Fields {
				mark(f.Type)
			}
		}
	}
	for _, m := range s.Structs {
		if m.CCDecoded {
			mark(fieldType(m.Name))
		}
	}
	for _, r := range s.Requests {
		for _, f := range r.Reply {
			mark(f.Type)
		}
	}
	return decoded
}

func (f field) ccName() string { return cmp.Or(f.CCName, f.Name) }

func ccType(t fieldType, view bool) string {
	if t == "ids" {
		t = "list id"
	}
	item, isList := t.item()
	switch {
	case isList && view:
		return "ListView<" + ccType(item, view) + ">"
	case isList:
		return "std::vector<" + ccType(item, view) + ">"
	case t == "text" && view:
		return "std::string_view"
	}
	return cmp.Or(primitives[t].ccType, string(t))
}

func ccStruct(p *printer, m message, staticMember string) {
	p.comment("", m.Doc)
	p.line("struct %s {", m.Name)
	if staticMember != "" {
		p.line("  static constexpr %s;", staticMember)
	}
	for _, f := range sent(m.Fields) {
		p.comment("  ", f.Doc)
		if f.CCEncoded {
			p.line("  std::string_view %s = {};  // It is an encoded %s.", f.ccName(), f.Type)
		} else {
			p.line("  %s %s = %s;", ccType(f.Type, f.CCView), f.ccName(), cmp.Or(f.CCDefault, "{}"))
		}
	}
	p.line("};\n")
}

func ccEncoder(p *printer, s *schema, m message) {
	if len(m.Fields) == 0 {
		p.line("inline void Write(std::string&, const %s&) {}\n", m.Name)
		return
	}
	p.line("inline void Write(std::string& bytes, const %s& m) {", m.Name)
	for _, f := range sent(m.Fields) {
		switch {
		case f.CCEncoded || f.Type == "rest" || s.isUnion(f.Type):
			p.line("  bytes += m.%s;", f.ccName())
		case f.Type.repeated():
			p.line("  for (const auto& item : m.%s) Write(bytes, item);", f.ccName())
		default:
			p.line("  Write(bytes, m.%s);", f.ccName())
		}
	}
	p.line("}\n")
}

func ccDecoder(p *printer, m message) {
	p.line("inline void Read(Reader& reader, %s& m) {", m.Name)
	for _, f := range sent(m.Fields) {
		switch {
		case f.Type == "rest":
			p.line("  m.%s = reader.TakeRest();", f.ccName())
		case f.Type.repeated():
			p.line("  while (reader.more()) Read(reader, m.%s.emplace_back());", f.ccName())
		default:
			p.line("  Read(reader, m.%s);", f.ccName())
		}
	}
	p.line("}\n")
}
