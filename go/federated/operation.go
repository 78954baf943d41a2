//go:build cgo

package federated

import (
	"context"
	"sync"

	"github.com/tfplasma/tfplasma/go/tf"
)

// An operation is one call of an executor's method. Several goroutines may work on it.
type operation struct {
	context.Context
	layer layer

	mutex    sync.Mutex
	owned    []*node
	computed map[*node]Value
}

func (op *operation) end() { releaseAll(op.owned) }

// nested returns an operation for one step of a loop, whose nodes can go when the step ends.
func (op *operation) nested() *operation { return &operation{Context: op.Context, layer: op.layer} }

// own takes over a reference.
func (op *operation) own(n *node) *node {
	op.mutex.Lock()
	defer op.mutex.Unlock()
	op.owned = append(op.owned, n)
	return n
}

// make returns a node that refers to its parts.
func (op *operation) make(content any, parts ...*node) (*node, error) {
	n := op.own(newNode(content, nil, parts...))
	return n, checkExtent(n.depth, n.size)
}

func (op *operation) structOf(elements ...*node) (*node, error) {
	return op.make(structure{}, elements...)
}

// hold makes a node of a value that create puts in a child.
func (op *operation) hold(child Executor, function Value, create func() (ValueID, error)) (*node, error) {
	id, err := create()
	if err != nil {
		return nil, err
	}
	// If disposing fails, the value goes with the child.
	return op.own(newNode(held{child, id, function}, func() { _ = child.Dispose(id) })), nil
}

func (op *operation) create(value Value) (*node, error) {
	switch value := value.(type) {
	case nil:
		return nil, invalid("the value is nil")
	case Struct:
		elements, err := convert(value, func(_ int, element Element) (*node, error) { return op.create(element.Value) })
		if err != nil {
			return nil, err
		}
		return op.structOf(elements...)
	}
	return op.layer.create(op, value)
}

func (op *operation) createIn(child Executor, value Value) (*node, error) {
	var function Value
	switch value := value.(type) {
	case *TensorFlow, Lambda, Intrinsic:
		function = value
	case Block:
		if _, isClosure := value.Result.(Lambda); isClosure {
			function = value
		}
	}
	return op.hold(child, function, func() (ValueID, error) { return child.CreateValue(op, value) })
}

// embed returns a node that is held in this child.
func (op *operation) embed(child Executor, n *node) (*node, error) {
	if h, ok := n.content.(held); ok && h.in == child {
		return n, nil
	}
	if n.isStruct() {
		return op.deriveIn(child, n.parts, func(ids []ValueID) (ValueID, error) { return child.CreateStruct(op, ids...) })
	}
	value, err := op.portable(n)
	if err != nil {
		return nil, err
	}
	return op.createIn(child, value)
}

func (op *operation) deriveIn(child Executor, inputs []*node, create func([]ValueID) (ValueID, error)) (*node, error) {
	ids, err := convert(inputs, func(_ int, input *node) (ValueID, error) {
		embedded, err := op.embed(child, input)
		if err != nil {
			return 0, err
		}
		return embedded.content.(held).id, nil
	})
	if err != nil {
		return nil, err
	}
	return op.hold(child, nil, func() (ValueID, error) { return create(ids) })
}

func (op *operation) callIn(child Executor, function, argument *node) (*node, error) {
	inputs := []*node{function, argument}
	if argument == nil {
		inputs = inputs[:1]
	}
	if function.isStruct() {
		return nil, invalid("cannot call a struct")
	}
	return op.deriveIn(child, inputs, func(ids []ValueID) (ValueID, error) { return createCall(op, child, ids) })
}

func (op *operation) selection(source *node, index int) (*node, error) {
	switch content := source.content.(type) {
	case held:
		return op.hold(content.in, nil, func() (ValueID, error) { return content.in.CreateSelection(op, content.id, index) })
	case structure:
		if index >= 0 && index < len(source.parts) {
			return source.parts[index], nil
		}
		code := tf.NotFound
		if content.isResult {
			code = tf.InvalidArgument // As the stock worker does.
		}
		return nil, code.Errorf("cannot select element %d of a struct of %d", index, len(source.parts))
	}
	return nil, invalid("cannot select from a value that is not a struct")
}

// arguments returns the elements of an intrinsic's argument.
func (op *operation) arguments(argument *node, count int) ([]*node, error) {
	if _, isHeld := argument.content.(held); isHeld {
		return convert(make([]struct{}, count), func(i int, _ struct{}) (*node, error) { return op.selection(argument, i) })
	}
	if !argument.isStruct() || len(argument.parts) != count {
		return nil, invalid("the argument must be a struct of %d elements", count)
	}
	return argument.parts, nil
}

// portable is compute, but it also gives a function that another executor can take.
func (op *operation) portable(n *node) (Value, error) {
	if h, _ := n.content.(held); h.function != nil {
		return h.function, nil
	}
	if n.isStruct() {
		return op.computeStruct(n, op.portable)
	}
	return op.compute(n)
}

func (op *operation) computeStruct(n *node, compute func(*node) (Value, error)) (Value, error) {
	elements, err := convert(n.parts, func(_ int, part *node) (Value, error) { return compute(part) })
	return unnamed(elements...), err
}

// compute copies a node once, however often it occurs.
func (op *operation) compute(n *node) (value Value, err error) {
	op.mutex.Lock()
	value = op.computed[n]
	op.mutex.Unlock()
	if value != nil {
		return value, nil
	}
	switch content := n.content.(type) {
	case structure:
		value, err = op.computeStruct(n, op.compute)
	case held:
		value, err = content.in.Compute(op, content.id)
	default:
		value, err = op.layer.export(op, n)
	}
	if err != nil {
		return nil, err
	}
	op.mutex.Lock()
	defer op.mutex.Unlock()
	if op.computed == nil {
		op.computed = map[*node]Value{}
	}
	op.computed[n] = value
	return value, nil
}

// A fold is the running value of a loop.
type fold struct {
	op    *operation
	value *node
}

func (op *operation) fold(zero *node) *fold { return &fold{op, zero.retain()} }

// step calls function, in child, on the running value and the item that next gives.
func (f *fold) step(child Executor, function *node, next func(op *operation) (*node, error)) error {
	op := f.op.nested()
	defer op.end()
	item, err := next(op)
	if err == nil {
		item, err = op.structOf(f.value, item)
	}
	if err == nil {
		item, err = op.callIn(child, function, item)
	}
	if err == nil {
		op.own(f.value)
		f.value = item.retain()
	}
	return err
}

// end must be called once.
func (f *fold) end() *node { return f.op.own(f.value) }
