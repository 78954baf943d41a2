package executor

import (
	"context"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// An Operation is one call of an executor's method, and that call's context. It owns every node that it makes
// until End. Several goroutines may use it at once. Its methods pass on the errors of the children that they call.
type Operation struct {
	context.Context
	layer Layer

	mutex    sync.Mutex
	owned    []*Node
	computed map[*Node]tffvalue.Value
}

// End releases the nodes that the operation owns.
func (op *Operation) End() { ReleaseAll(op.owned) }

// Nested returns an operation for one step of a loop, so that the step's nodes can be released when it ends.
func (op *Operation) Nested() *Operation { return &Operation{Context: op.Context, layer: op.layer} }

// Own takes over the caller's reference to a node, and returns the node.
func (op *Operation) Own(n *Node) *Node {
	op.mutex.Lock()
	defer op.mutex.Unlock()
	op.owned = append(op.owned, n)
	return n
}

// NewNode makes a node with this content and these parts. It fails if that exceeds tffvalue.CheckLimits.
func (op *Operation) NewNode(content any, parts ...*Node) (*Node, error) {
	n := op.Own(NewNode(content, nil, parts...))
	return n, tffvalue.CheckLimits(n.depth, n.size)
}

// StructOf makes the node for a struct of these elements. It fails as NewNode does.
func (op *Operation) StructOf(elements ...*Node) (*Node, error) {
	return op.NewNode(structure{}, elements...)
}

// ResultStructOf is StructOf for the result of a TensorFlow call. It differs only in the error code of Select.
func (op *Operation) ResultStructOf(elements ...*Node) (*Node, error) {
	return op.NewNode(structure{isResult: true}, elements...)
}

type createFunc func() (ValueID, error)

// wrapChildValue calls create, which puts a value in the child, and returns a node that disposes the value when it
// is freed.
func (op *Operation) wrapChildValue(child Executor, function tffvalue.Value, create createFunc) (*Node, error) {
	id, err := create()
	if err != nil {
		return nil, err
	}
	// If Dispose fails, the value is freed when the child is closed.
	return op.Own(NewNode(inChild{child, id, function}, func() { _ = child.Dispose(id) })), nil
}

func (op *Operation) create(value tffvalue.Value) (*Node, error) {
	switch value := value.(type) {
	case nil:
		return nil, invalid("the value is nil")
	case tffvalue.Struct:
		elements, err := fallible.Map(value, func(_ int, element tffvalue.Element) (*Node, error) {
			return op.create(element.Value)
		})
		if err != nil {
			return nil, err
		}
		return op.StructOf(elements...)
	}
	return op.layer.Create(op, value)
}

// CreateIn creates a value in the child, and returns its node.
func (op *Operation) CreateIn(child Executor, value tffvalue.Value) (*Node, error) {
	var function tffvalue.Value
	switch value := value.(type) {
	case *tffvalue.TensorFlow, tffvalue.Lambda, tffvalue.Intrinsic:
		function = value
	case tffvalue.Block:
		if _, isClosure := value.Result.(tffvalue.Lambda); isClosure {
			function = value
		}
	}
	return op.wrapChildValue(child, function, func() (ValueID, error) { return child.CreateValue(op, value) })
}

// MoveTo returns a node for the same value that is stored in this child. It copies the value there if it has to.
func (op *Operation) MoveTo(child Executor, n *Node) (*Node, error) {
	if h, ok := n.Content.(inChild); ok && h.child == child {
		return n, nil
	}
	if n.IsStruct() {
		return op.deriveIn(child, n.Parts, func(ids []ValueID) (ValueID, error) {
			return child.CreateStruct(op, ids...)
		})
	}
	value, err := op.Portable(n)
	if err != nil {
		return nil, err
	}
	return op.CreateIn(child, value)
}

// deriveIn moves the inputs to the child, and has create make a new value there from their IDs.
func (op *Operation) deriveIn(child Executor, inputs []*Node, create func([]ValueID) (ValueID, error)) (*Node, error) {
	ids, err := fallible.Map(inputs, func(_ int, input *Node) (ValueID, error) {
		moved, err := op.MoveTo(child, input)
		if err != nil {
			return 0, err
		}
		return moved.ChildID(), nil
	})
	if err != nil {
		return nil, err
	}
	return op.wrapChildValue(child, nil, func() (ValueID, error) { return create(ids) })
}

// CallIn calls a function in the child, after moving it and its argument there. The argument may be nil.
func (op *Operation) CallIn(child Executor, function, argument *Node) (*Node, error) {
	inputs := []*Node{function, argument}
	if argument == nil {
		inputs = inputs[:1]
	}
	if function.IsStruct() {
		return nil, invalid("cannot call a struct")
	}
	return op.deriveIn(child, inputs, func(ids []ValueID) (ValueID, error) { return CallOnInputs(op, child, ids) })
}

// Select returns an element of a struct, which may be stored in a child. It fails if the source is not a struct or
// has no such element.
func (op *Operation) Select(source *Node, index int) (*Node, error) {
	switch content := source.Content.(type) {
	case inChild:
		return op.wrapChildValue(content.child, nil, func() (ValueID, error) {
			return content.child.CreateSelection(op, content.id, index)
		})
	case structure:
		if index >= 0 && index < len(source.Parts) {
			return source.Parts[index], nil
		}
		code := tfcode.NotFound
		if content.isResult {
			code = tfcode.InvalidArgument // TFF's own worker uses this code.
		}
		return nil, code.Errorf("cannot select element %d of a struct of %d", index, len(source.Parts))
	}
	return nil, invalid("cannot select from a value that is not a struct")
}

// Arguments returns the elements of an intrinsic's argument, which must be a struct of count elements.
func (op *Operation) Arguments(argument *Node, count int) ([]*Node, error) {
	if _, isInChild := argument.Content.(inChild); isInChild {
		return fallible.Map(make([]struct{}, count), func(i int, _ struct{}) (*Node, error) {
			return op.Select(argument, i)
		})
	}
	if !argument.IsStruct() || len(argument.Parts) != count {
		return nil, invalid("the argument must be a struct of %d elements", count)
	}
	return argument.Parts, nil
}

// Portable returns a node's value in a form that another executor can create. Unlike Compute, it works for
// functions.
func (op *Operation) Portable(n *Node) (tffvalue.Value, error) {
	if h, _ := n.Content.(inChild); h.function != nil {
		return h.function, nil
	}
	if n.IsStruct() {
		return op.computeStruct(n, op.Portable)
	}
	return op.Compute(n)
}

func (op *Operation) computeStruct(n *Node, compute func(*Node) (tffvalue.Value, error)) (tffvalue.Value, error) {
	elements, err := fallible.Map(n.Parts, func(_ int, part *Node) (tffvalue.Value, error) {
		return compute(part)
	})
	return tffvalue.Unnamed(elements...), err
}

// Compute waits for a node's value, and returns a copy. It copies each node only once in an operation.
func (op *Operation) Compute(n *Node) (value tffvalue.Value, err error) {
	op.mutex.Lock()
	value = op.computed[n]
	op.mutex.Unlock()
	if value != nil {
		return value, nil
	}
	switch content := n.Content.(type) {
	case structure:
		value, err = op.computeStruct(n, op.Compute)
	case inChild:
		value, err = content.child.Compute(op, content.id)
	default:
		value, err = op.layer.Compute(op, n)
	}
	if err != nil {
		return nil, err
	}
	op.mutex.Lock()
	defer op.mutex.Unlock()
	if op.computed == nil {
		op.computed = map[*Node]tffvalue.Value{}
	}
	op.computed[n] = value
	return value, nil
}
