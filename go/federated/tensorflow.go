//go:build cgo

package federated

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/tfplasma/tfplasma/go/internal/federated/dataflow"
	"github.com/tfplasma/tfplasma/go/internal/federated/storetensor"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfrun"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// TensorFlowConfig describes a TensorFlow executor. All its fields are optional.
type TensorFlowConfig struct {
	// Device is such as "/device:CPU:0". Ops that have no kernel for it run on the CPU.
	Device string
	// Store holds each tensor of 1 MiB or more that the executor is given, if it has room.
	Store *plasma.Client
	// Concurrency is the most calls that run at once. The default is the number of CPUs.
	Concurrency int
}

// NewTensorFlowExecutor holds tensors and sequences, and calls TensorFlow functions on them in the
// background. Graphs are loaded once in the process, and no state passes from one call to the next.
func NewTensorFlowExecutor(config TensorFlowConfig) (Executor, error) {
	if config.Concurrency < 0 {
		return nil, invalid("the concurrency cannot be %d", config.Concurrency)
	}
	if err := tfrun.CheckDevice(config.Device); err != nil {
		return nil, err
	}
	return newLayered(&tensorFlow{config, dataflow.New(cmp.Or(config.Concurrency, runtime.GOMAXPROCS(0)))}), nil
}

// The content of tensorFlow's own nodes is a *TensorFlow or a slot.
type tensorFlow struct {
	TensorFlowConfig
	scheduler *dataflow.Scheduler
}

// A slot is a tensor or a sequence in TensorFlow's memory, or the place for one.
type slot struct {
	*tfrun.Slot
	sequence *Sequence // Without its tensors. It is nil for a tensor.
}

func (s slot) node(op *operation) *node { return op.own(newNode(s, s.Free)) }

func (t *tensorFlow) create(op *operation, value Value) (*node, error) {
	switch value := value.(type) {
	case *TensorFlow:
		if value == nil {
			return nil, errNilFunction
		}
		return op.make(value)
	case Tensor:
		tensor, err := storetensor.CopyIn(op, t.Store, value.Tensor, value.identity)
		if err != nil {
			return nil, err
		}
		return slot{Slot: tfrun.Filled(tfrun.Argument{Tensors: []*tf.Tensor{tensor}})}.node(op), nil
	case Sequence:
		argument, err := value.copyIn(op, t.Store)
		if err != nil {
			return nil, err
		}
		value.tensors = nil
		return slot{tfrun.Filled(argument), &value}.node(op), nil
	case Intrinsic:
		return nil, invalid("unknown intrinsic %q: the client's compiler must replace it, or a layer above run it", value)
	}
	return nil, invalid("a TensorFlow executor cannot hold a %T", value)
}

func (t *tensorFlow) export(op *operation, n *node) (Value, error) {
	s, isSlot := n.content.(slot)
	if !isSlot {
		return nil, invalid("cannot compute a TensorFlow function that was not called")
	}
	filled, err := s.Wait(op)
	if err != nil {
		return nil, err
	}
	tensors, err := convert(filled.Tensors, func(_ int, tensor *tf.Tensor) (plasma.Tensor, error) { return storetensor.CopyOut(tensor) })
	if err != nil {
		return nil, err
	}
	if s.sequence == nil {
		return Tensor{Tensor: tensors[0]}, nil
	}
	sequence := *s.sequence
	sequence.tensors = tensors
	return sequence, nil
}

// call returns a struct of empty slots, in the shape of the result's binding.
func (t *tensorFlow) call(op *operation, function, argument *node) (*node, error) {
	f, isFunction := function.content.(*TensorFlow)
	if !isFunction {
		return nil, invalid("cannot call a struct, a tensor or a sequence")
	}
	if err := checkArity(f.Parameter != nil, argument); err != nil {
		return nil, err
	}
	c := &tensorFlowCall{
		function: tfrun.Function{Graph: f.Graph, Digest: f.graphDigest(), InitOp: f.InitOp, SessionToken: f.SessionToken, Device: t.Device},
		byPort:   map[tfrun.Port]*node{},
	}
	if argument != nil {
		if err := c.bindArgument(*f.Parameter, argument); err != nil {
			return nil, fmt.Errorf("the argument does not fit %s: %w", describe(f), err)
		}
	}
	result, err := c.bindResult(op, f.Result, as[FunctionType](f.Type).Result)
	if err == nil && len(c.outputs) > 0 {
		retainAll(c.arguments)
		c.function.Start(t.scheduler, c.inputs, c.outputs, func() { releaseAll(c.arguments) })
	}
	return result, err
}

type tensorFlowCall struct {
	function        tfrun.Function
	arguments       []*node // Of the inputs.
	inputs, outputs []*tfrun.Slot
	byPort          map[tfrun.Port]*node
}

func portOf(b Binding) tfrun.Port { return tfrun.Port{Name: b.name(), Dataset: b.Dataset != ""} }

func (c *tensorFlowCall) bindArgument(b Binding, n *node) error {
	if b.name() == "" {
		if !n.isStruct() {
			return invalid("a struct of %d elements is required", len(b.Elements))
		}
		if len(n.parts) != len(b.Elements) {
			return invalid("%d elements given, %d required", len(n.parts), len(b.Elements))
		}
		for i, element := range b.Elements {
			if err := c.bindArgument(element, n.parts[i]); err != nil {
				return err
			}
		}
		return nil
	}
	s, isSlot := n.content.(slot)
	switch {
	case b.Tensor != "" && (!isSlot || s.sequence != nil):
		return invalid("a tensor is required for %q", b.name())
	case b.Tensor == "" && (!isSlot || s.sequence == nil):
		return invalid("a sequence is required for %q", b.name())
	case b.DatasetGraph != "" && s.sequence.sliced:
		return invalid("a sequence of rows cannot be bound as a graph, to %q", b.name())
	}
	c.arguments, c.inputs = append(c.arguments, n), append(c.inputs, s.Slot)
	c.function.Parameters = append(c.function.Parameters, portOf(b))
	return nil
}

func (c *tensorFlowCall) bindResult(op *operation, b Binding, hint Type) (*node, error) {
	if b.name() == "" {
		elements, err := convert(b.Elements, func(i int, element Binding) (*node, error) {
			return c.bindResult(op, element, as[StructType](hint).field(i).Type)
		})
		if err != nil {
			return nil, err
		}
		return op.make(structure{isResult: true}, elements...)
	}
	port := portOf(b)
	if c.byPort[port] == nil {
		s := slot{Slot: new(tfrun.Slot)}
		if b.Tensor == "" {
			s.sequence = &Sequence{element: as[SequenceType](hint).Element}
		}
		c.byPort[port] = s.node(op)
		c.outputs, c.function.Results = append(c.outputs, s.Slot), append(c.function.Results, port)
	}
	return c.byPort[port], nil
}
