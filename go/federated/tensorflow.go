//go:build cgo

package federated

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"github.com/tfplasma/tfplasma/go/internal/dataflow"
	"github.com/tfplasma/tfplasma/go/internal/tfrun"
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

// The content of tensorFlow's own nodes is a *TensorFlow or a *slot.
type tensorFlow struct {
	TensorFlowConfig
	scheduler *dataflow.Scheduler
}

func (t *tensorFlow) create(op *operation, value Value) (_ *node, err error) {
	s := new(slot)
	var tensors []Tensor
	switch value := value.(type) {
	case *TensorFlow:
		if value == nil {
			return nil, invalid("the TensorFlow function is nil")
		}
		return op.make(value)
	case Tensor:
		tensors = []Tensor{value}
	case Sequence:
		if err := value.check(); err != nil {
			return nil, err
		}
		for _, tensor := range value.tensors {
			tensors = append(tensors, Tensor{Tensor: tensor})
		}
		s.sequence = &Sequence{element: value.element, sliced: value.sliced, batch: value.batch}
	case Intrinsic:
		return nil, invalid("unknown intrinsic %q: the client's compiler must replace it, or a layer above run it", value)
	default:
		return nil, invalid("a TensorFlow executor cannot hold a %T", value)
	}
	n := op.own(newNode(s, s.free))
	for _, tensor := range tensors {
		imported, err := copyIn(op, t.Store, tensor)
		if err != nil {
			return nil, err
		}
		s.tensors = append(s.tensors, imported)
	}
	return n, nil
}

func (t *tensorFlow) export(op *operation, n *node) (Value, error) {
	s, isSlot := n.content.(*slot)
	if !isSlot {
		return nil, invalid("cannot compute a TensorFlow function that was not called")
	}
	return s.compute(op)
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
		c.start(t.scheduler)
	}
	return result, err
}

type tensorFlowCall struct {
	function tfrun.Function
	inputs   []*node
	outputs  []*slot
	byPort   map[tfrun.Port]*node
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
	switch s, isSlot := n.content.(*slot); {
	case b.Tensor != "" && (!isSlot || s.sequence != nil):
		return invalid("a tensor is required for %q", b.name())
	case b.Tensor == "" && (!isSlot || s.sequence == nil):
		return invalid("a sequence is required for %q", b.name())
	case b.DatasetGraph != "" && s.sequence.sliced:
		return invalid("a sequence of rows cannot be bound as a graph, to %q", b.name())
	}
	c.inputs, c.function.Parameters = append(c.inputs, n), append(c.function.Parameters, portOf(b))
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
		s := new(slot)
		if b.Tensor == "" {
			s.sequence = &Sequence{element: as[SequenceType](hint).Element}
		}
		c.byPort[port] = op.own(newNode(s, s.free))
		c.outputs, c.function.Results = append(c.outputs, s), append(c.function.Results, port)
	}
	return c.byPort[port], nil
}

// start holds the inputs until the call has run, and cancels it if every output goes first.
func (c *tensorFlowCall) start(scheduler *dataflow.Scheduler) {
	var after []*dataflow.Task
	for _, input := range retainAll(c.inputs) {
		if producer := input.content.(*slot).producer; producer != nil {
			after = append(after, producer.task)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &producer{cancel: cancel}
	p.wanted.Store(int64(len(c.outputs)))
	for _, output := range c.outputs {
		output.producer = p
	}
	p.task = scheduler.Add(func() {
		defer releaseAll(c.inputs)
		var results []*tf.Tensor
		results, p.err = c.run(ctx)
		for i, result := range results {
			c.outputs[i].fill(result)
		}
	}, after...)
}

func (c *tensorFlowCall) run(ctx context.Context) ([]*tf.Tensor, error) {
	arguments, err := convert(c.inputs, func(_ int, input *node) (tfrun.Argument, error) { return input.content.(*slot).argument() })
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	return c.function.Call(ctx, arguments)
}
