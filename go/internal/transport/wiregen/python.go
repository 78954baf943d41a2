package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// pythonModule has a function that encodes each struct that Python sends, a class for each that it receives, and a
// function that makes each request about a queue. python/tfplasma/_wire.py has the primitives.
func pythonModule(s *schema) *printer {
	p := pythonCodec{newPrinter("#", 100), s, map[string]bool{}}
	p.line(`"""The store's native protocol."""` + "\n\n# fmt: off\nimport enum\nfrom collections.abc import Sequence")
	p.line("from typing import Any, Final, NamedTuple, NewType\n\nfrom tfplasma import _wire\n")
	for _, c := range s.Constants {
		p.comment("", c.Doc)
		p.line("%s: Final = %s", strings.ToUpper(c.Name), c.literal())
	}
	for _, l := range s.Layouts {
		pythonOffsets(p.printer, l)
	}
	for _, e := range s.Enums {
		p.line("\n")
		p.comment("", e.Doc)
		p.line("class %s(enum.IntEnum):", e.Name)
		for _, v := range e.namedValues() {
			p.comment("    ", v.Doc)
			p.line("    %s = %d", strings.ToUpper(v.Name), v.Value)
		}
	}
	p.encoder(*s.findStruct("Component"))
	for _, r := range s.Requests {
		if r.namesQueue() {
			p.request(r)
		}
	}
	p.encoder(*s.findStruct("Address"))
	return p.printer
}

type pythonCodec struct {
	*printer
	*schema
	printed map[string]bool
}

// isNew returns true only the first time that it gets a name.
func (p pythonCodec) isNew(name string) bool {
	defer func() { p.printed[name] = true }()
	return !p.printed[name]
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

func snakeCase(name string) string { return strings.ToLower(wordStart.ReplaceAllString(name, "_$0")) }

// pythonName avoids a keyword.
func (f field) pythonName() string {
	return cmp.Or(map[string]string{"pass": "pass_number"}[f.Name], f.Name)
}

func (p pythonCodec) encoder(m message) {
	if !p.isNew("encode " + m.Name) {
		return
	}
	if m.Variants != nil {
		p.line("\n\n%s = NewType(%[1]q, bytes)", m.Name)
		for _, variant := range m.Variants {
			p.encoder(*p.findStruct(fieldType(variant)))
		}
		return
	}
	result, opening := "bytes", `bytes(b""`
	if union, tag := p.unionOf(m.Name); union != nil {
		result, opening = union.Name, fmt.Sprintf(`%s(b"\x%02x"`, union.Name, tag)
	}
	p.function("encode_"+snakeCase(m.Name), m, "", "", result)
	p.line("    return %s", opening)
	p.fields(m.Fields)
}

func (p pythonCodec) request(r request) {
	for _, f := range r.Fields {
		if m := p.findStruct(f.Type); m != nil && (r.Queues || m.Variants != nil) {
			p.encoder(*m)
		}
	}
	if !r.Queues { // The extension makes it.
		return
	}
	result, timeout, send := "None", "timeout_ms: int = -1", "_wire.call(client, %d, timeout_ms, b\"\""
	if reply, ok := r.reply(); ok {
		result, send = p.decoder(reply), "reply = "+send
	} else if r.NoReply {
		timeout, send = "", "_wire.send(client, %d, b\"\""
	}
	p.function(snakeCase(r.Name)+"_request", r.body(), "client: Any", timeout, result)
	p.line("    "+send, r.kind)
	if p.fields(r.Fields); result != "None" {
		p.line("    return _read_%s(reply)", snakeCase(result))
	}
}

// function prints the start of a function that takes m's fields, between two other parameters.
func (p pythonCodec) function(name string, m message, first, last, result string) {
	p.line("\n")
	p.comment("", m.Doc)
	p.line("def %s(", name)
	parameters := []string{first}
	for _, f := range m.Fields {
		kind, zero := p.parameterType(f.Type)
		parameters = append(parameters, fmt.Sprintf("%s: %s = %s", f.pythonName(), kind, zero))
	}
	for _, parameter := range append(parameters, last) {
		if parameter != "" {
			p.line("    %s,", parameter)
		}
	}
	p.line(") -> %s:", result)
}

// parameterType has a caller pass a struct as its encoding.
func (p pythonCodec) parameterType(t fieldType) (kind, zero string) {
	if item, ok := t.item(); ok {
		kind, _ = p.parameterType(item)
		return "Sequence[" + kind + "]", "()"
	}
	switch {
	case t == "text" || p.findStruct(t) != nil:
		return "bytes", `b""`
	case t == "bool":
		return "bool", "False"
	case t == "shape":
		return "list[int] | None", "None"
	}
	return "int", "0"
}

func (p pythonCodec) fields(fields []field) {
	for _, f := range fields {
		if item, ok := f.Type.item(); ok {
			p.line("        + _wire.items(%s, %s)", p.codecOf(item, "_wire.", "bytes"), f.pythonName())
		} else {
			p.line("        + %s(%s)", p.codecOf(f.Type, "_wire.", ""), f.pythonName())
		}
	}
	p.line("    )")
}

// codecOf returns the name of a primitive's function after a prefix, or forStruct if t is a struct.
func (p pythonCodec) codecOf(t fieldType, prefix, forStruct string) string {
	if e := p.findEnum(t); e != nil {
		t = fieldType(e.Type)
	} else if p.findStruct(t) != nil {
		return forStruct
	}
	return prefix + cmp.Or(map[fieldType]string{"int": "i64", "bool": "flag"}[t], string(t))
}

// decoder prints m's class and the function that reads it, after those that they need. It returns the class's name.
func (p pythonCodec) decoder(m message) string {
	if !p.isNew("decode " + m.Name) {
		return m.Name
	}
	var declarations, reads []string
	for _, f := range m.Fields {
		t, isList := f.Type.item()
		if !isList {
			t = f.Type
		}
		kind, _ := p.parameterType(t)
		if inner := p.findStruct(t); inner != nil {
			kind = p.decoder(*inner)
		}
		function := p.codecOf(t, "_wire.Reader.", "_read_"+snakeCase(string(t)))
		read, remark := function+"(reader)", ""
		if isList {
			kind, read = "list["+kind+"]", "reader.items("+function+")"
		}
		if f.Name == "count" {
			remark = "  # type: ignore[assignment]"
		}
		declarations, reads = append(declarations, f.pythonName()+": "+kind+remark), append(reads, read)
	}
	p.line("\n\nclass %s(NamedTuple):\n    %s", m.Name, strings.Join(declarations, "\n    "))
	p.line("\n\ndef _read_%s(reader: _wire.Reader) -> %s:", snakeCase(m.Name), m.Name)
	p.line("    return %s(\n        %s,\n    )", m.Name, strings.Join(reads, ",\n        "))
	return m.Name
}
