package layers

import (
	"cmp"

	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
)

// A usage says how much of a value from an outer scope a lambda reads: the whole value, or only some of its
// elements.
type usage struct {
	whole    bool
	elements map[int]*usage
}

func (u *usage) element(index int) *usage {
	if u.elements == nil {
		u.elements = map[int]*usage{}
	}
	if u.elements[index] == nil {
		u.elements[index] = new(usage)
	}
	return u.elements[index]
}

// prune replaces each unused element of a value with an empty struct. TFF packs all the parameters of a function
// into one struct. Without pruning, a lambda that reads one of them would capture the federated ones too, and
// could not be sent to a client.
func (u *usage) prune(op *operation, n *node) (*node, error) {
	if u == nil {
		return op.StructOf()
	}
	if u.whole || !n.IsStruct() {
		return n, nil
	}
	parts, err := fallible.Map(n.Parts, func(i int, part *node) (*node, error) {
		return u.elements[i].prune(op, part)
	})
	if err != nil {
		return nil, err
	}
	return op.NewNode(n.Content, parts...)
}

// A freeNameFinder walks a computation. bound counts the definitions of each name that are in scope at that point.
type freeNameFinder struct {
	bound map[string]int
	found map[string]*usage
}

// freeNames returns the usage of each name that a computation refers to but does not define.
func freeNames(value tffvalue.Value) map[string]*usage {
	f := freeNameFinder{map[string]int{}, map[string]*usage{}}
	f.readAll(value)
	return f.found
}

func (f freeNameFinder) readAll(value tffvalue.Value) { f.walk(value).whole = true }

// walk records the usages inside a value. If the value is a free name or a selection from one, it returns that
// usage for the caller to extend. Otherwise it returns a usage that is not recorded.
func (f freeNameFinder) walk(value tffvalue.Value) *usage {
	switch value := value.(type) {
	case tffvalue.Reference:
		if name := string(value); f.bound[name] == 0 {
			f.found[name] = cmp.Or(f.found[name], new(usage))
			return f.found[name]
		}
	case tffvalue.Selection:
		return f.walk(value.Source).element(value.Index)
	case tffvalue.Lambda:
		f.bound[value.Parameter]++
		f.readAll(value.Result)
		f.bound[value.Parameter]--
	case tffvalue.Block:
		for _, local := range value.Locals {
			f.readAll(local.Value)
			f.bound[local.Name]++
		}
		f.readAll(value.Result)
		for _, local := range value.Locals {
			f.bound[local.Name]--
		}
	case tffvalue.Call:
		f.readAll(value.Function)
		f.readAll(value.Argument)
	case tffvalue.Struct:
		for _, element := range value {
			f.readAll(element.Value)
		}
	}
	return new(usage)
}
