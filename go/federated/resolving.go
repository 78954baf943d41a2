//go:build cgo

package federated

import (
	"maps"
	"slices"

	"github.com/tfplasma/tfplasma/go/tf"
)

// NewResolvingExecutor evaluates lambdas, blocks, references, calls and selections, and passes all
// else to its child.
func NewResolvingExecutor(child Executor) Executor { return newLayered(resolving{child}, child) }

type resolving struct{ child Executor }

// A closure's node has as its parts the values of the names, which are all that the lambda uses.
type closure struct {
	lambda Lambda
	names  []string
}

type scope struct {
	name  string
	value *node
	outer *scope
}

func (s *scope) find(name string) *node {
	for ; s != nil; s = s.outer {
		if s.name == name {
			return s.value
		}
	}
	return nil
}

func (r resolving) create(op *operation, value Value) (*node, error) {
	return (&evaluation{op: op, child: r.child}).evaluate(value, nil)
}

func (r resolving) call(op *operation, function, argument *node) (*node, error) {
	return (&evaluation{op: op, child: r.child}).call(function, argument)
}

// export puts the captured values in a block around the lambda, so that they are created once.
func (resolving) export(op *operation, n *node) (Value, error) {
	c := n.content.(closure)
	locals, err := convert(n.parts, func(i int, part *node) (Element, error) {
		value, err := op.portable(part)
		return Element{c.names[i], value}, err
	})
	if len(locals) > 0 {
		return Block{locals, c.lambda}, err
	}
	return c.lambda, err
}

type evaluation struct {
	op           *operation
	child        Executor
	depth, steps int
}

func (e *evaluation) evaluate(value Value, s *scope) (*node, error) {
	e.depth, e.steps = e.depth+1, e.steps+1
	defer func() { e.depth-- }()
	if e.depth > maxCalls || e.steps > maxSteps {
		return nil, tf.ResourceExhausted.Errorf("the computation goes more than %d calls deep, or takes more than %d steps", maxCalls, maxSteps)
	}
	if err := e.op.Err(); err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case Reference:
		if found := s.find(string(value)); found != nil {
			return found, nil
		}
		return nil, tf.NotFound.Errorf("the name %q is not bound", value)
	case Lambda:
		return e.capture(value, s)
	case Block:
		for _, local := range value.Locals {
			bound, err := e.evaluate(local.Value, s)
			if err != nil {
				return nil, err
			}
			s = &scope{local.Name, bound, s}
		}
		return e.evaluate(value.Result, s)
	case Struct:
		elements, err := convert(value, func(_ int, element Element) (*node, error) { return e.evaluate(element.Value, s) })
		if err != nil {
			return nil, err
		}
		return e.op.structOf(elements...)
	case Selection:
		source, err := e.evaluate(value.Source, s)
		if err != nil {
			return nil, err
		}
		return e.op.selection(source, value.Index)
	case Call:
		function, err := e.evaluate(value.Function, s)
		var argument *node
		if err == nil && value.Argument != nil {
			argument, err = e.evaluate(value.Argument, s)
		}
		if err != nil {
			return nil, err
		}
		return e.call(function, argument)
	}
	return e.op.createIn(e.child, value)
}

// capture leaves an unbound name for the call to report.
func (e *evaluation) capture(lambda Lambda, s *scope) (*node, error) {
	c := closure{lambda: lambda}
	if s == nil {
		return e.op.make(c)
	}
	var values []*node
	uses := usesOf(lambda)
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		if value := s.find(name); value != nil {
			used, err := uses[name].prune(e.op, value)
			if err != nil {
				return nil, err
			}
			c.names, values = append(c.names, name), append(values, used)
		}
	}
	return e.op.make(c, values...)
}

func (e *evaluation) call(function, argument *node) (*node, error) {
	c, isClosure := function.content.(closure)
	if !isClosure {
		return e.op.callIn(e.child, function, argument)
	}
	if err := checkArity(c.lambda.Parameter != "", argument); err != nil {
		return nil, err
	}
	var s *scope
	for i, name := range c.names {
		s = &scope{name, function.parts[i], s}
	}
	return e.evaluate(c.lambda.Result, &scope{c.lambda.Parameter, argument, s})
}

func checkArity(hasParameter bool, argument *node) error {
	switch {
	case hasParameter && argument == nil:
		return invalid("the function takes an argument, and was given none")
	case !hasParameter && argument != nil:
		return invalid("the function takes no argument, and was given one")
	}
	return nil
}
