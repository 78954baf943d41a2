package main

import (
	"cmp"
	"fmt"
	"go/format"
	"strings"
)

// A printer collects the lines of one generated source file.
type printer struct {
	text    strings.Builder
	marker  string // It starts a comment.
	columns int
}

func newPrinter(marker string, columns int) *printer {
	p := &printer{marker: marker, columns: columns}
	p.line("%s %s\n", marker, notice)
	return p
}

func (p *printer) line(format string, args ...any) { fmt.Fprintf(&p.text, format+"\n", args...) }

// comment prints doc in as many lines as it needs, which is none if it is empty.
func (p *printer) comment(indent, doc string) {
	start := indent + p.marker
	line := start
	for word := range strings.FieldsSeq(doc) {
		if width(line+" "+word) > p.columns {
			p.line("%s", line)
			line = start
		}
		line += " " + word
	}
	if line != start {
		p.line("%s", line)
	}
}

// finish returns the text of the file at path, or an error if a line is too long.
func (p *printer) finish(path string) (string, error) {
	text := p.text.String()
	if strings.HasSuffix(path, ".go") {
		formatted, err := format.Source([]byte(text))
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		text = string(formatted)
	}
	for line := range strings.SplitSeq(text, "\n") {
		if width(line) > p.columns {
			return "", fmt.Errorf("%s: this line passes %d columns, so shorten a name: %s", path, p.columns, line)
		}
	}
	return text, nil
}

func width(line string) int { return len(line) + 3*strings.Count(line, "\t") }

// These words are not spelled by only raising their first letter.
var (
	goSpellings = map[string]string{
		"bfloat16": "BFloat16", "dtype": "DType", "id": "ID", "ids": "IDs", "json": "JSON", "ok": "OK", "pid": "PID",
	}
	ccSpellings = map[string]string{"bfloat16": "BFloat16"}
)

func goName(snakeCase string) string     { return camelCase(snakeCase, goSpellings) }
func ccConstant(snakeCase string) string { return "k" + camelCase(snakeCase, ccSpellings) }

func camelCase(snakeCase string, spellings map[string]string) (name string) {
	for word := range strings.FieldsFuncSeq(snakeCase, func(r rune) bool { return r == '_' }) {
		name += cmp.Or(spellings[word], strings.ToUpper(word[:1])+word[1:])
	}
	return name
}

func lowerFirst(text string) string { return strings.ToLower(text[:1]) + text[1:] }

// literal is the constant's value as Go, C++ and Python all write it.
func (c constant) literal() string {
	if c.Type == "text" {
		return fmt.Sprintf("%q", c.Value)
	}
	return c.Value
}
