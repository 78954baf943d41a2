package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func newGoFile(packageName string) *printer {
	p := newPrinter("//", 120)
	p.line("package %s\n", packageName)
	return p
}

func (e enum) goName(v enumValue) string { return e.GoPrefix + cmp.Or(v.GoName, goName(v.Name)) }

func (e enum) namedValues() []enumValue {
	return slices.DeleteFunc(slices.Clone(e.Values), func(v enumValue) bool { return v.Name == "" })
}

func goConstants(s *schema) *printer {
	p := newGoFile("wire")
	p.line("// The protocol's limits and markers.\nconst (")
	for _, c := range s.Constants {
		p.comment("\t", c.Doc)
		p.line("%s = %s", goName(c.Name), c.literal())
	}
	p.line(")\n\n// The kind in the header of each request.\nconst (")
	for _, r := range s.Requests {
		p.line("KindOf%s uint32 = %d", r.Name, r.kind)
	}
	p.line(")")
	for _, e := range s.Enums {
		p.comment("", e.Doc)
		p.line("type %s %s\n\nconst (", e.Name, primitives[fieldType(e.Type)].goType)
		for _, v := range e.namedValues() {
			p.comment("\t", v.Doc)
			p.line("%s %s = %d", e.goName(v), e.Name, v.Value)
		}
		p.line(")\n")
	}
	for _, e := range []*enum{s.findEnum("Code"), s.findEnum("Kind")} {
		p.line("var %sTexts = map[%s]string{", lowerFirst(e.Name), e.Name)
		for _, v := range e.Values {
			p.line("%s: %q,", e.goName(v), v.Text)
		}
		p.line("}\n")
	}
	p.line("var dtypes = [256]struct {\nname string\nitemSize int64\n}{")
	for _, v := range s.findEnum("DType").Values {
		p.line("%d: {%q, %d},", v.Value, v.Text, v.ItemSize)
	}
	p.line("}")
	return p
}

// goTensorFlowCodes prints the status codes again, with the type and the names that TensorFlow's errors have.
func goTensorFlowCodes(s *schema) *printer {
	p, names := newGoFile("tfcode"), ""
	p.line("// The status codes.\nconst (")
	for _, v := range s.findEnum("Code").Values {
		p.line("%s Code = %d", goName(v.Name), v.Value)
		names += fmt.Sprintf("%d: %q,\n", v.Value, strings.ToUpper(v.Name))
	}
	p.line(")\n\nvar codeNames = [...]string{\n%s}", names)
	return p
}

func goMessages(s *schema) *printer {
	g := goCodec{newGoFile("wire"), s}
	for _, m := range s.Structs {
		g.message(m)
	}
	for _, r := range s.Requests {
		g.framed(r.body(), "KindOf"+r.Name)
		if reply, ok := r.reply(); ok {
			g.framed(reply, "uint32(OK)")
		}
	}
	return g.printer
}

// A goCodec prints types with their encoders and decoders. A decoder calls through no function value or interface,
// because that would move the Reader to the heap.
type goCodec struct {
	*printer
	*schema
}

func (g goCodec) framed(m message, kind string) {
	g.message(m)
	g.line("// Frame encodes m as a frame, in the memory of buffer, which may be nil.")
	g.line("func (m %s) Frame(buffer []byte) Frame {\nreturn m.Append(NewFrame(buffer, %s))\n}\n", m.Name, kind)
}

func (g goCodec) union(m message) {
	g.line("type %s interface {\nAppend(f Frame) Frame\nis%[1]s()\n}\n", m.Name)
	for _, variant := range m.Variants {
		g.line("func (%s) is%s() {}", variant, m.Name)
	}
	g.line("\n// Read%s decodes the next fields of r. If they are malformed, r.Err says so.", m.Name)
	g.line("func Read%s(r *Reader) %[1]s {\nswitch r.U8() {", m.Name)
	for tag, variant := range m.Variants {
		g.line("case %d:\nreturn Read%s(r)", tag, variant)
	}
	g.line("}\nr.fail(Errorf(InvalidArgument, %q))\nreturn nil\n}\n", "there is no such "+m.Name)
}

func (g goCodec) message(m message) {
	if g.comment("", m.Doc); m.Variants != nil {
		g.union(m)
		return
	}
	g.line("type %s struct {", m.Name)
	for _, f := range m.Fields {
		g.comment("\t", f.Doc)
		if f.GoEmbedded {
			g.line("%s", f.Type)
		} else {
			g.line("%s %s", goName(f.Name), goType(f.Type))
		}
	}
	g.line("}\n")
	g.encoder(m)
	g.decoder(m)
}

func (g goCodec) encoder(m message) {
	g.line("// Append appends m to f.\nfunc (m %s) Append(f Frame) Frame {", m.Name)
	if union, tag := g.unionOf(m.Name); union != nil {
		g.line("f = f.U8(%d)", tag)
	}
	for _, f := range sent(m.Fields) {
		g.encode("m."+goName(f.Name), f.Type)
	}
	g.line("return f\n}\n")
}

func (g goCodec) encode(value string, t fieldType) {
	if item, ok := t.item(); ok {
		if !t.repeated() {
			g.line("f = f.U32(uint32(len(%s)))", value)
		}
		g.line("for _, item := range %s {", value)
		g.encode("item", item)
		g.line("}")
	} else if e := g.findEnum(t); e != nil {
		number := primitives[fieldType(e.Type)]
		g.line("f = f.%s(%s(%s))", number.goMethod, number.goType, value)
	} else if g.findStruct(t) != nil {
		g.line("f = %s.Append(f)", value)
	} else {
		g.line("f = f.%s(%s)", primitives[t].goMethod, value)
	}
}

func (g goCodec) decoder(m message) {
	g.line("// Read%s decodes the next fields of r. If they are malformed, r.Err says so.", m.Name)
	g.line("func Read%s(r *Reader) (m %[1]s) {", m.Name)
	for _, f := range sent(m.Fields) {
		g.decode("m."+goName(f.Name), f.Type, 'i')
	}
	g.line("return m\n}\n")
}

// decode names the variable of a loop by index, and those of inner loops by the letters after it.
func (g goCodec) decode(target string, t fieldType, index rune) {
	if item, ok := t.item(); t.repeated() {
		g.line("for r.More() {\nvar item %s", goType(item))
		g.decode("item", item, index)
		g.line("%s = append(%[1]s, item)\n}", target)
	} else if ok {
		g.line("%s = make(%s, r.Count(%d))", target, goType(t), g.leastSize(item))
		g.line("for %c := range %s {", index, target)
		g.decode(fmt.Sprintf("%s[%c]", target, index), item, index+1)
		g.line("}")
	} else if e := g.findEnum(t); e != nil {
		g.line("%s = %s(r.%s())", target, t, primitives[fieldType(e.Type)].goMethod)
	} else if g.findStruct(t) != nil {
		g.line("%s = Read%s(r)", target, t)
	} else {
		g.line("%s = r.%s()", target, primitives[t].goMethod)
	}
}

func goType(t fieldType) string {
	if item, ok := t.item(); ok {
		return "[]" + goType(item)
	}
	return cmp.Or(primitives[t].goType, string(t))
}
