package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	tablesStart = "<!-- " + notice + " -->\n"
	tablesEnd   = "<!-- End of the generated tables. -->\n"
)

// withTables returns the manual with new tables between its two markers.
func withTables(manual string, s *schema) (string, error) {
	before, rest, _ := strings.Cut(manual, tablesStart)
	_, after, ok := strings.Cut(rest, tablesEnd)
	if !ok {
		return "", fmt.Errorf("%s needs the line %q, and later the line %q", manualPath, tablesStart, tablesEnd)
	}
	p := new(printer)
	requestTable(p, s)
	p.line("\n### Structs\n\n| Struct | Fields | Meaning |\n|---|---|---|")
	for _, m := range s.Structs {
		fields := fieldList(m.Fields)
		if m.Variants != nil {
			fields = "A `u8` that picks one of `" + strings.Join(m.Variants, ", ") + "`, from 0; then that"
		}
		p.line("| `%s` | %s | %s |", m.Name, fields, withFieldDocs(m.Doc, m.Fields))
	}
	p.line("\n### Constants\n\n| Name | Value | Meaning |\n|---|---|---|")
	for _, c := range s.Constants {
		p.line("| `%s` | %s | %s |", c.Name, c.Value, c.Doc)
	}
	for _, e := range s.Enums {
		enumTable(p, e)
	}
	for _, l := range s.Layouts {
		layoutTable(p, l)
	}
	return before + tablesStart + p.text.String() + "\n" + tablesEnd + after, nil
}

func requestTable(p *printer, s *schema) {
	p.line("\n### Requests\n\n| Kind | Request | Reply | What it does |\n|---|---|---|---|")
	for _, r := range s.Requests {
		reply, doc := fieldList(r.Reply), withFieldDocs(r.Doc, slices.Concat(r.Fields, r.Reply))
		if r.NoReply {
			reply = "None"
		}
		p.line("| %d %s | %s | %s | %s |", r.kind, r.Name, fieldList(r.Fields), reply, doc)
	}
}

func enumTable(p *printer, e enum) {
	p.line("\n### %s\n\n%s It is a `%s`.\n\n| Value | Name | Meaning |\n|---|---|---|", e.Name, e.Doc, e.Type)
	for _, v := range e.Values {
		meaning := cmp.Or(v.Doc, fmt.Sprintf("%d-byte items", v.ItemSize))
		p.line("| %d | `%s` | %s |", v.Value, cmp.Or(v.Name, v.Text), meaning)
	}
}

func fieldList(fields []field) string {
	var described []string
	for _, f := range sent(fields) {
		described = append(described, manualType(f.Type)+" "+f.Name)
	}
	if len(described) == 0 {
		return "Empty"
	}
	return "`" + strings.Join(described, ", ") + "`"
}

// manualType spells out the types that differ only in Go.
func manualType(t fieldType) string {
	item, ok := t.item()
	switch {
	case t.repeated():
		return "repeated " + manualType(item)
	case ok:
		return "list of " + manualType(item)
	case t == "ids":
		return "list of id"
	case t == "int":
		return "i64"
	case t == "handle":
		return "u64"
	}
	return string(t)
}

func withFieldDocs(doc string, fields []field) string {
	for _, f := range sent(fields) {
		if f.Doc != "" {
			doc += fmt.Sprintf("<br>`%s`: %s", f.Name, f.Doc)
		}
	}
	return doc
}
