package wrappers

import (
	"bytes"
	"slices"
	"strings"
)

// The generated lines stay within maxColumns, where a tab counts as tabColumns.
const (
	maxColumns = 120
	tabColumns = 4
)

// A source is Go code that is being written. It is laid out as gofmt would, which is too slow to run on it
// in every test.
type source struct{ bytes.Buffer }

// enclose returns the items of a list, with text before the first and after the last.
func enclose(before string, items []string, after string) []string {
	items = slices.Clone(items)
	items[0] = before + items[0]
	items[len(items)-1] += after
	return items
}

// fill joins items into as few lines as fit. The first line begins with first, and the others with rest.
func (s *source) fill(first, rest string, items []string, separator string) {
	line := first + items[0]
	for _, item := range items[1:] {
		if longer := line + separator + " " + item; columns(longer+separator) <= maxColumns {
			line = longer
		} else {
			s.WriteString(line + separator + "\n")
			line = rest + item
		}
	}
	s.WriteString(line + "\n")
}

func columns(line string) int { return len(line) + (tabColumns-1)*strings.Count(line, "\t") }

func (s *source) writeComment(text string) { s.fill("// ", "// ", strings.Fields(text), "") }

func (s *source) writeStatement(before string, items []string, after string) {
	s.fill("\t", "\t\t", enclose(before, items, after), ",")
}

// writeFunc writes a function's signature and its opening brace.
func (s *source) writeFunc(name string, parameters, results []string) {
	if len(results) > 1 {
		results = enclose("(", results, ")")
	}
	start, end := "func "+name+"(", ") "+strings.Join(results, ", ")+" {"
	if whole := start + strings.Join(parameters, ", ") + end; len(whole) <= maxColumns {
		s.WriteString(whole + "\n")
		return
	}
	s.WriteString(start + "\n")
	s.fill("\t", "\t", enclose("", parameters, ","), ",")
	s.fill(") ", "\t", enclose("", results, " {"), ",")
}
