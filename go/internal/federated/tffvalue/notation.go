package tffvalue

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffarray"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
)

// ParseType reads a type in TFF's notation, such as "(<w=float32[?,3]@SERVER,{int64*}@CLIENTS> -> bool)". Its
// error says what it expected, and where.
func ParseType(text string) (Type, error) {
	p := typeParser{text: text, rest: text}
	parsed := p.parse(0)
	if p.rest = strings.TrimSpace(p.rest); p.rest != "" {
		p.fail("the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return parsed, nil
}

// A typeParser remembers its first error and drops the rest of the text, so its callers need not check each step.
type typeParser struct {
	text, rest string
	err        error
}

var (
	wordSyntax = regexp.MustCompile(`^\s*(\w+)`)
	nameSyntax = regexp.MustCompile(`^\s*([^\s<>(){}\[\],=@*]+)\s*=`)
	sizeSyntax = regexp.MustCompile(`^\s*(\?|\d{1,18})`)
)

func (p *typeParser) fail(wanted string) {
	if p.err == nil {
		p.err = invalid("%.200q is not a type: want %s at byte %d", p.text, wanted, len(p.text)-len(p.rest))
	}
	p.rest = ""
}

func (p *typeParser) take(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return found
}

func (p *typeParser) expect(token string) {
	if !p.take(token) {
		p.fail(strconv.Quote(token))
	}
}

func (p *typeParser) match(syntax *regexp.Regexp) string {
	groups := syntax.FindStringSubmatch(p.rest)
	if groups == nil {
		return ""
	}
	p.rest = p.rest[len(groups[0]):]
	return groups[1]
}

func (p *typeParser) list(end string, item func()) {
	if p.take(end) {
		return
	}
	for item(); p.take(","); {
		item()
	}
	p.expect(end)
}

// parse reads a type with any number of the suffixes "*" and "@PLACEMENT". Each suffix counts as a level of
// nesting.
func (p *typeParser) parse(depth int) (parsed Type) {
	for ; depth <= tffwire.MaxNesting; depth++ {
		switch {
		case parsed == nil:
			parsed = p.primary(depth + 1)
		case p.take("*"):
			parsed = SequenceType{parsed}
		case p.take("@"):
			parsed = PlacedType{parsed, p.placement(), true}
		default:
			return parsed
		}
	}
	p.fail("less nesting")
	return nil
}

func (p *typeParser) primary(depth int) Type {
	switch {
	case p.take("<"):
		fields := StructType{}
		p.list(">", func() { fields = append(fields, Field{p.match(nameSyntax), p.parse(depth)}) })
		return fields
	case p.take("{"):
		member := p.parse(depth)
		p.expect("}")
		p.expect("@")
		return PlacedType{member, p.placement(), false}
	case p.take("("):
		var parameter Type
		if !p.take("->") {
			parameter = p.parse(depth)
			p.expect("->")
		}
		result := p.parse(depth)
		p.expect(")")
		return FunctionType{parameter, result}
	}
	return p.tensor()
}

func (p *typeParser) placement() Placement {
	placement := Placement(strings.ToLower(p.match(wordSyntax)))
	if CheckPlacement(placement) != nil {
		p.fail("SERVER or CLIENTS")
	}
	return placement
}

func (p *typeParser) tensor() (t TensorType) {
	if t.DType = tffarray.DTypeNamed(p.match(wordSyntax)); t.DType == 0 {
		p.fail("a dtype")
	}
	if t.UnknownRank = p.take("(shape=None)"); t.UnknownRank || !p.take("[") {
		return t
	}
	p.list("]", func() {
		text := p.match(sizeSyntax)
		if text == "" {
			p.fail("a size")
		}
		size, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			size = -1
		}
		t.Shape = append(t.Shape, size)
	})
	return t
}
