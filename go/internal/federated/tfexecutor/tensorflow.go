//go:build cgo

// Package tfexecutor has the executor at the bottom of a stack, which stores tensors and sequences and runs
// TensorFlow graphs on them with package tfrun. It also gives package tffvalue its access to TensorFlow.
package tfexecutor

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/tfplasma/tfplasma/go/internal/federated/dataflow"
	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/federated/tfrun"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// These short names keep the signatures of the layers' methods readable.
type (
	node      = executor.Node
	operation = executor.Operation
)

func invalid(format string, args ...any) error { return tf.InvalidArgument.Errorf(format, args...) }

// Config has the fields of federated.TensorFlowConfig, which documents them.
type Config struct {
	Device      string
	Store       *plasma.Client
	Concurrency int
}

// New returns a TensorFlow executor. It fails with InvalidArgument for a negative concurrency or an unknown
// device.
func New(config Config) (executor.Executor, error) {
	if config.Concurrency < 0 {
		return nil, invalid("the concurrency cannot be %d", config.Concurrency)
	}
	if err := tfrun.CheckDevice(config.Device); err != nil {
		return nil, err
	}
	scheduler := dataflow.New(cmp.Or(config.Concurrency, runtime.GOMAXPROCS(0)))
	return executor.NewLayered(&tensorFlow{config, scheduler}), nil
}

// tensorFlow is the executor's layer. The content of its own nodes is a *tffvalue.TensorFlow or a slot.
type tensorFlow struct {
	Config
	scheduler *dataflow.Scheduler
}

// A slot is a tensor or a sequence that TensorFlow can use, or one that a running call will produce.
type slot struct {
	*tfrun.Slot
	// sequence is nil for a tensor. Its Tensors are left out, because the Slot has them.
	sequence *tffvalue.SequenceParts
}

func (s slot) node(op *operation) *node { return op.Own(executor.NewNode(s, s.Free)) }

func (t *tensorFlow) Create(op *operation, value tffvalue.Value) (*node, error) {
	switch value := value.(type) {
	case *tffvalue.TensorFlow:
		if value == nil {
			return nil, tffvalue.ErrNilFunction
		}
		return op.NewNode(value)
	case tffvalue.Tensor:
		tensor, err := copyIn(op, t.Store, value.Tensor, tffvalue.IdentityOf(value))
		if err != nil {
			return nil, err
		}
		return slot{Slot: tfrun.Filled(tfrun.Argument{Tensors: []*tf.Tensor{tensor}})}.node(op), nil
	case tffvalue.Sequence:
		parts := tffvalue.PartsOf(value)
		argument, err := copySequenceIn(op, t.Store, parts)
		if err != nil {
			return nil, err
		}
		parts.Tensors = nil
		return slot{tfrun.Filled(argument), &parts}.node(op), nil
	case tffvalue.Intrinsic:
		return nil, invalid(
			"unknown intrinsic %q: the client's compiler must replace it, or a layer above run it", value)
	}
	return nil, invalid("a TensorFlow executor cannot hold a %s", tffvalue.GoTypeName(value))
}

func (t *tensorFlow) Compute(op *operation, n *node) (tffvalue.Value, error) {
	s, isSlot := n.Content.(slot)
	if !isSlot {
		return nil, invalid("cannot compute a TensorFlow function that was not called")
	}
	filled, err := s.Wait(op)
	if err != nil {
		return nil, err
	}
	tensors, err := copyAllOut(filled.Tensors)
	if err != nil {
		return nil, err
	}
	if s.sequence == nil {
		return tffvalue.Tensor{Tensor: tensors[0]}, nil
	}
	sequence := *s.sequence
	sequence.Tensors = tensors
	return sequence.Sequence(), nil
}

// Call starts the function in the background. It returns at once, with an empty slot for each tensor or sequence
// of the result.
func (t *tensorFlow) Call(op *operation, function, argument *node) (*node, error) {
	f, isFunction := function.Content.(*tffvalue.TensorFlow)
	if !isFunction {
		return nil, invalid("cannot call a struct, a tensor or a sequence")
	}
	if err := executor.CheckArity(f.Parameter != nil, argument); err != nil {
		return nil, err
	}
	c := &tensorFlowCall{
		function: tfrun.Function{
			Graph: f.Graph, Digest: tffvalue.GraphDigest(f),
			InitOp: f.InitOp, SessionToken: f.SessionToken, Device: t.Device,
		},
		byPort: map[tfrun.Port]*node{},
	}
	if argument != nil {
		if err := c.bindArgument(*f.Parameter, argument); err != nil {
			return nil, fmt.Errorf("the argument does not fit %s: %w", tffvalue.Describe(f), err)
		}
	}
	result, err := c.bindResult(op, f.Result, tffvalue.As[tffvalue.FunctionType](f.Type).Result)
	if err == nil && len(c.outputs) > 0 {
		executor.RetainAll(c.inputNodes)
		c.function.Start(t.scheduler, c.inputs, c.outputs, func() { executor.ReleaseAll(c.inputNodes) })
	}
	return result, err
}

// A tensorFlowCall flattens a call's argument and result into the lists of slots that package tfrun takes.
type tensorFlowCall struct {
	function tfrun.Function
	// inputNodes are the nodes of the inputs, which are retained until the call ends.
	inputNodes      []*node
	inputs, outputs []*tfrun.Slot
	// byPort has the node of each output, so that a tensor which the result names twice is fetched once.
	byPort map[tfrun.Port]*node
}

func portOf(b tffvalue.Binding) tfrun.Port {
	return tfrun.Port{Name: tffvalue.BoundName(b), Dataset: b.Dataset != ""}
}

func (c *tensorFlowCall) bindArgument(b tffvalue.Binding, n *node) error {
	if tffvalue.BoundName(b) == "" {
		if !n.IsStruct() {
			return invalid("a struct of %d elements is required", len(b.Elements))
		}
		if len(n.Parts) != len(b.Elements) {
			return invalid("%d elements given, %d required", len(n.Parts), len(b.Elements))
		}
		for i, element := range b.Elements {
			if err := c.bindArgument(element, n.Parts[i]); err != nil {
				return err
			}
		}
		return nil
	}
	s, isSlot := n.Content.(slot)
	switch {
	case b.Tensor != "" && (!isSlot || s.sequence != nil):
		return invalid("a tensor is required for %q", tffvalue.BoundName(b))
	case b.Tensor == "" && (!isSlot || s.sequence == nil):
		return invalid("a sequence is required for %q", tffvalue.BoundName(b))
	case b.DatasetGraph != "" && s.sequence.Sliced:
		return invalid("a sequence of rows cannot be bound as a graph, to %q", tffvalue.BoundName(b))
	}
	c.inputNodes, c.inputs = append(c.inputNodes, n), append(c.inputs, s.Slot)
	c.function.Parameters = append(c.function.Parameters, portOf(b))
	return nil
}

func (c *tensorFlowCall) bindResult(op *operation, b tffvalue.Binding, hint tffvalue.Type) (*node, error) {
	if tffvalue.BoundName(b) == "" {
		elements, err := fallible.Map(b.Elements, func(i int, element tffvalue.Binding) (*node, error) {
			return c.bindResult(op, element, tffvalue.FieldAt(tffvalue.As[tffvalue.StructType](hint), i).Type)
		})
		if err != nil {
			return nil, err
		}
		return op.ResultStructOf(elements...)
	}
	port := portOf(b)
	if c.byPort[port] == nil {
		s := slot{Slot: new(tfrun.Slot)}
		if b.Tensor == "" {
			s.sequence = &tffvalue.SequenceParts{Element: tffvalue.As[tffvalue.SequenceType](hint).Element}
		}
		c.byPort[port] = s.node(op)
		c.outputs, c.function.Results = append(c.outputs, s.Slot), append(c.function.Results, port)
	}
	return c.byPort[port], nil
}
