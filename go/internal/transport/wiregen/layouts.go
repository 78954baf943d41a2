package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A layout is a struct in shared memory. Its size is a multiple of the largest alignment of its fields.
type layout struct {
	Name, Doc string
	// GoPackage is the package under go/internal/transport that gets the Go type.
	GoPackage string `yaml:"go_package"`
	Fields    []layoutField

	size, align, endPadding int
}

type layoutField struct {
	// Type is one of words, or the name of an earlier layout.
	Name, Type, Doc string
	// Count makes the field an array. It names the constant that has the length.
	Count string
	// Align raises the field's alignment to this many bytes.
	Align int
	// GoPublic exports the field in Go.
	GoPublic bool `yaml:"go_public"`

	offset, padding int    // The padding comes before the field.
	dimension       string // It is empty, or the array's length in brackets.
}

var words = map[string]struct {
	size           int
	goType, ccType string
}{
	"u64":   {8, "atomic.Uint64", "std::atomic<uint64_t>"},
	"i64":   {8, "atomic.Int64", "std::atomic<int64_t>"},
	"futex": {4, "Bell", "std::atomic<uint32_t>"},
	"byte":  {1, "byte", "char"},
}

// place works out each field's offset, and adds a constant for each layout's size.
func (s *schema) place() error {
	for i := range s.Layouts {
		l, end := &s.Layouts[i], 0
		for j := range l.Fields {
			f := &l.Fields[j]
			size, align := words[f.Type].size, words[f.Type].size
			if k := slices.IndexFunc(s.Layouts[:i], func(l layout) bool { return l.Name == f.Type }); k >= 0 {
				size, align = s.Layouts[k].size, s.Layouts[k].align
			}
			if k := slices.IndexFunc(s.Constants, func(c constant) bool { return c.Name == f.Count }); f.Count != "" {
				count := 0
				if k >= 0 {
					count, _ = strconv.Atoi(s.Constants[k].Value)
				}
				size, f.dimension = size*count, fmt.Sprintf("[%d]", count)
			}
			if size == 0 {
				return fmt.Errorf("layout %s: the type or the count of %s is not defined above it", l.Name, f.Name)
			}
			align = max(align, f.Align)
			f.offset = roundUp(end, align)
			f.padding, end, l.align = f.offset-end, f.offset+size, max(l.align, align)
		}
		l.size = roundUp(end, l.align)
		l.endPadding = l.size - end
		doc := fmt.Sprintf("A %s takes this many bytes.", l.Name)
		s.Constants = append(s.Constants, constant{snakeCase(l.Name) + "_size", "u64", strconv.Itoa(l.size), doc})
	}
	return nil
}

func roundUp(size, multiple int) int { return (size + multiple - 1) / multiple * multiple }

// members prints a layout's fields, with the padding spelled out so that no compiler chooses its own.
func (l layout) members(p *printer, indent string, declare func(layoutField) string) {
	pad := func(size, at int) {
		if size > 0 {
			name := fmt.Sprint("padding_", at)
			p.line("%s%s", indent, declare(layoutField{Name: name, Type: "byte", dimension: fmt.Sprintf("[%d]", size)}))
		}
	}
	for _, f := range l.Fields {
		pad(f.padding, f.offset)
		p.comment(indent, f.Doc)
		p.line("%s%s", indent, declare(f))
	}
	pad(l.endPadding, l.size)
}

func goLayouts(s *schema, packageName string) *printer {
	p := newGoFile(packageName)
	p.line(`import "sync/atomic"`)
	for _, l := range s.Layouts {
		if l.GoPackage == packageName {
			p.comment("", l.Doc)
			p.line("type %s struct {", l.Name)
			l.members(p, "\t", func(f layoutField) string {
				name := goName(f.Name)
				if strings.HasPrefix(f.Name, "padding_") {
					name = "_"
				} else if !f.GoPublic {
					name = lowerFirst(name)
				}
				return name + " " + f.dimension + cmp.Or(words[f.Type].goType, f.Type)
			})
			p.line("}\n")
		}
	}
	return p
}

func ccLayout(p *printer, l layout) {
	p.comment("", l.Doc)
	p.line("struct %s {", l.Name)
	l.members(p, "  ", func(f layoutField) string {
		return cmp.Or(words[f.Type].ccType, f.Type) + " " + f.Name + f.dimension + ";"
	})
	p.line("};\nstatic_assert(sizeof(%s) == k%[1]sSize);\n", l.Name)
}

func pythonOffsets(p *printer, l layout) {
	for _, f := range l.Fields {
		p.line("%s: Final = %d", strings.ToUpper(snakeCase(l.Name)+"_"+f.Name+"_offset"), f.offset)
	}
}

func layoutTable(p *printer, l layout) {
	p.line("\n### Layout of a %s\n\n%s\n\n| Offset | Field | Meaning |\n|---|---|---|", l.Name, l.Doc)
	for _, f := range l.Fields {
		p.line("| %d | `%s %s%s` | %s |", f.offset, f.Type, f.Name, f.dimension, strings.ReplaceAll(f.Doc, "*", "·"))
	}
}
