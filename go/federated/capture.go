//go:build cgo

package federated

import "cmp"

// A use is what a lambda reads of a value from outside it: all of it, or some of its elements.
type use struct {
	whole    bool
	elements map[int]*use
}

func (u *use) element(index int) *use {
	if u.elements == nil {
		u.elements = map[int]*use{}
	}
	if u.elements[index] == nil {
		u.elements[index] = new(use)
	}
	return u.elements[index]
}

// prune puts an empty struct for each element that is not used. TFF packs a function's parameters in
// one struct, whose federated values could not go with a lambda to a client.
func (u *use) prune(op *operation, n *node) (*node, error) {
	if u == nil {
		return op.structOf()
	}
	if u.whole || !n.isStruct() {
		return n, nil
	}
	parts, err := convert(n.parts, func(i int, part *node) (*node, error) { return u.elements[i].prune(op, part) })
	if err != nil {
		return nil, err
	}
	return op.make(n.content, parts...)
}

// freeUses finds the uses of names that a computation does not bind itself.
type freeUses struct {
	bound map[string]int
	found map[string]*use
}

func usesOf(value Value) map[string]*use {
	f := freeUses{map[string]int{}, map[string]*use{}}
	f.readAll(value)
	return f.found
}

func (f freeUses) readAll(value Value) { f.walk(value).whole = true }

// walk returns the use of the value itself, which is recorded only if it is part of a free name's.
func (f freeUses) walk(value Value) *use {
	switch value := value.(type) {
	case Reference:
		if name := string(value); f.bound[name] == 0 {
			f.found[name] = cmp.Or(f.found[name], new(use))
			return f.found[name]
		}
	case Selection:
		return f.walk(value.Source).element(value.Index)
	case Lambda:
		f.bound[value.Parameter]++
		f.readAll(value.Result)
		f.bound[value.Parameter]--
	case Block:
		for _, local := range value.Locals {
			f.readAll(local.Value)
			f.bound[local.Name]++
		}
		f.readAll(value.Result)
		for _, local := range value.Locals {
			f.bound[local.Name]--
		}
	case Call:
		f.readAll(value.Function)
		f.readAll(value.Argument)
	case Struct:
		for _, element := range value {
			f.readAll(element.Value)
		}
	}
	return new(use)
}
