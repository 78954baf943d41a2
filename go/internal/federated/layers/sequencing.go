package layers

import (
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
)

// NewSequenceExecutor returns an executor that runs sequence_map, sequence_reduce and args_into_sequence.
func NewSequenceExecutor(child executor.Executor) executor.Executor {
	return executor.NewLayered(sequencing{child}, child)
}

// sequencing is the sequence executor's layer. The content of its own nodes is a tffvalue.Intrinsic or a mapped.
type sequencing struct{ child executor.Executor }

// mapped is the content of the result of sequence_map, which is computed only when it is read. The node's two
// parts are the function and the sequence.
type mapped struct{}

// A reduction waits for its running total after this many elements, so that it never reads far ahead of the child.
const elementsInFlight = 64

var sequenceIntrinsics = map[tffvalue.Intrinsic]func(sequencing, *operation, *node) (*node, error){
	"sequence_map":       sequencing.mapElements,
	"sequence_reduce":    sequencing.reduce,
	"args_into_sequence": sequencing.fromStruct,
}

func (s sequencing) Create(op *operation, value tffvalue.Value) (*node, error) {
	if intrinsic, ok := value.(tffvalue.Intrinsic); ok && sequenceIntrinsics[intrinsic] != nil {
		return op.NewNode(intrinsic)
	}
	return op.CreateIn(s.child, value)
}

func (s sequencing) Call(op *operation, function, argument *node) (*node, error) {
	intrinsic, isIntrinsic := function.Content.(tffvalue.Intrinsic)
	if !isIntrinsic {
		return op.CallIn(s.child, function, argument)
	}
	return callIntrinsic(intrinsic, argument, func() (*node, error) {
		return sequenceIntrinsics[intrinsic](s, op, argument)
	})
}

func callIntrinsic(intrinsic tffvalue.Intrinsic, argument *node, run func() (*node, error)) (*node, error) {
	var result *node
	err := executor.CheckArity(true, argument)
	if err == nil {
		result, err = run()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", intrinsic, err)
	}
	return result, nil
}

func (s sequencing) mapElements(op *operation, argument *node) (*node, error) {
	arguments, err := op.Arguments(argument, 2)
	if err != nil {
		return nil, err
	}
	return op.NewNode(mapped{}, arguments...)
}

func (s sequencing) fromStruct(op *operation, argument *node) (*node, error) {
	value, err := op.Compute(argument)
	if err != nil {
		return nil, err
	}
	fields, isStruct := value.(tffvalue.Struct)
	if !isStruct {
		return nil, invalid("it needs a struct, not %s", tffvalue.Describe(value))
	}
	elements, _ := fallible.Map(fields, func(_ int, element tffvalue.Element) (tffvalue.Value, error) {
		return element.Value, nil
	})
	sequence, err := tffvalue.SequenceOfResults(nil, elements)
	if err != nil {
		return nil, err
	}
	return op.CreateIn(s.child, sequence)
}

// An elementFunc creates one element of a sequence in the child. It takes an operation so that the visitor decides
// how long the element lives.
type elementFunc func(op *operation) (*node, error)

// each calls visit for each element of a sequence. The hint is the element type, in case the sequence lacks one.
func (s sequencing) each(op *operation, n *node, hint tffvalue.Type, visit func(elementFunc) error) error {
	if _, isMapped := n.Content.(mapped); isMapped {
		function := n.Parts[0]
		return s.each(op, n.Parts[1], function.FunctionType().Parameter, func(source elementFunc) error {
			return visit(func(op *operation) (*node, error) {
				element, err := source(op)
				if err != nil {
					return nil, err
				}
				return op.CallIn(s.child, function, element)
			})
		})
	}
	value, err := op.Compute(n)
	if err != nil {
		return err
	}
	sequence, isSequence := value.(tffvalue.Sequence)
	if !isSequence {
		return invalid("it needs a sequence, not %s", tffvalue.Describe(value))
	}
	if parts := tffvalue.PartsOf(sequence); parts.Element == nil {
		parts.Element = hint
		sequence = parts.Sequence()
	}
	for element, err := range sequence.Elements(op) {
		if err == nil {
			err = visit(func(op *operation) (*node, error) { return op.CreateIn(s.child, element) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s sequencing) reduce(op *operation, argument *node) (*node, error) {
	arguments, err := op.Arguments(argument, 3)
	if err != nil {
		return nil, err
	}
	function, total, count := arguments[2], op.NewFold(arguments[1]), 0
	parameters := tffvalue.As[tffvalue.StructType](function.FunctionType().Parameter)
	err = s.each(op, arguments[0], tffvalue.FieldAt(parameters, 1).Type, func(element elementFunc) error {
		err := total.Step(s.child, function, element)
		if count++; err == nil && count%elementsInFlight == 0 {
			_, err = s.child.Compute(op, total.Total().ChildID())
		}
		return err
	})
	return total.End(), err
}

func (s sequencing) Compute(op *operation, n *node) (tffvalue.Value, error) {
	if intrinsic, ok := n.Content.(tffvalue.Intrinsic); ok {
		return intrinsic, nil
	}
	var elements []tffvalue.Value
	size := 0
	err := s.each(op, n, nil, func(element elementFunc) error {
		step := op.Nested()
		defer step.End()
		created, err := element(step)
		if err != nil {
			return err
		}
		value, err := step.Compute(created)
		if err != nil {
			return err
		}
		for _, tensor := range tffvalue.TensorsOf(value) {
			size += len(tensor.Bytes())
		}
		if elements = append(elements, value); size > tffwire.MaxEncoding {
			return tffwire.ErrTooLarge
		}
		return tffvalue.CheckLimits(0, len(elements))
	})
	if err != nil {
		return nil, err
	}
	return tffvalue.SequenceOfResults(n.Parts[0].FunctionType().Result, elements)
}
