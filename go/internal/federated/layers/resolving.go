package layers

import (
	"maps"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// NewResolvingExecutor returns an executor that evaluates lambdas, blocks, references, calls and selections.
func NewResolvingExecutor(child executor.Executor) executor.Executor {
	return executor.NewLayered(resolving{child}, child)
}

// No real computation comes near these limits, but one that never ends gets an error and the process goes on.
const (
	maxCalls = 4096    // The depth of an evaluation's stack.
	maxSteps = 1 << 22 // The number of values that one evaluation visits.
)

type resolving struct{ child executor.Executor }

// A closure is a lambda with the names that it uses from outer scopes. Its node's parts are those names' values.
type closure struct {
	lambda tffvalue.Lambda
	names  []string
}

// A scope is a list of names and their values, with the innermost first. The nil scope is empty.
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

func (r resolving) Create(op *operation, value tffvalue.Value) (*node, error) {
	return (&evaluation{op: op, child: r.child}).evaluate(value, nil)
}

func (r resolving) Call(op *operation, function, argument *node) (*node, error) {
	return (&evaluation{op: op, child: r.child}).call(function, argument)
}

// Compute returns a closure's lambda, inside a block that defines the captured names. An executor that is given
// the block then creates their values once, and not in every call.
func (resolving) Compute(op *operation, n *node) (tffvalue.Value, error) {
	c := n.Content.(closure)
	locals, err := fallible.Map(n.Parts, func(i int, part *node) (tffvalue.Element, error) {
		value, err := op.Portable(part)
		return tffvalue.Element{Name: c.names[i], Value: value}, err
	})
	if len(locals) > 0 {
		return tffvalue.Block{Locals: locals, Result: c.lambda}, err
	}
	return c.lambda, err
}

type evaluation struct {
	op           *operation
	child        executor.Executor
	depth, steps int
}

func (e *evaluation) evaluate(value tffvalue.Value, s *scope) (*node, error) {
	e.depth, e.steps = e.depth+1, e.steps+1
	defer func() { e.depth-- }()
	if e.depth > maxCalls || e.steps > maxSteps {
		return nil, tfcode.ResourceExhausted.Errorf(
			"the computation goes more than %d calls deep, or takes more than %d steps", maxCalls, maxSteps)
	}
	if err := e.op.Err(); err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case tffvalue.Reference:
		if found := s.find(string(value)); found != nil {
			return found, nil
		}
		return nil, tfcode.NotFound.Errorf("the name %q is not bound", value)
	case tffvalue.Lambda:
		return e.capture(value, s)
	case tffvalue.Block:
		for _, local := range value.Locals {
			bound, err := e.evaluate(local.Value, s)
			if err != nil {
				return nil, err
			}
			s = &scope{local.Name, bound, s}
		}
		return e.evaluate(value.Result, s)
	case tffvalue.Struct:
		elements, err := fallible.Map(value, func(_ int, element tffvalue.Element) (*node, error) {
			return e.evaluate(element.Value, s)
		})
		if err != nil {
			return nil, err
		}
		return e.op.StructOf(elements...)
	case tffvalue.Selection:
		source, err := e.evaluate(value.Source, s)
		if err != nil {
			return nil, err
		}
		return e.op.Select(source, value.Index)
	case tffvalue.Call:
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
	return e.op.CreateIn(e.child, value)
}

// capture makes the closure of a lambda. A name that is not in scope is skipped, and is an error only in a call.
func (e *evaluation) capture(lambda tffvalue.Lambda, s *scope) (*node, error) {
	c := closure{lambda: lambda}
	if s == nil {
		return e.op.NewNode(c)
	}
	var values []*node
	usages := freeNames(lambda)
	for _, name := range slices.Sorted(maps.Keys(usages)) {
		if value := s.find(name); value != nil {
			used, err := usages[name].prune(e.op, value)
			if err != nil {
				return nil, err
			}
			c.names, values = append(c.names, name), append(values, used)
		}
	}
	return e.op.NewNode(c, values...)
}

func (e *evaluation) call(function, argument *node) (*node, error) {
	c, isClosure := function.Content.(closure)
	if !isClosure {
		return e.op.CallIn(e.child, function, argument)
	}
	if err := executor.CheckArity(c.lambda.Parameter != "", argument); err != nil {
		return nil, err
	}
	var s *scope
	for i, name := range c.names {
		s = &scope{name, function.Parts[i], s}
	}
	return e.evaluate(c.lambda.Result, &scope{c.lambda.Parameter, argument, s})
}
