package main

import "strings"

func pythonConstants(s *schema) *printer {
	p := newPrinter("#", 100)
	p.line(`"""The numbers of the store's native protocol."""` + "\n\nimport enum\nfrom typing import Final\n")
	for _, c := range s.Constants {
		p.comment("", c.Doc)
		p.line("%s: Final = %s", strings.ToUpper(c.Name), c.literal())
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
	return p
}
