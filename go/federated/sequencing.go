//go:build cgo

package federated

import (
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
)

// NewSequenceExecutor runs sequence_map, which is lazy, sequence_reduce and args_into_sequence.
// It passes all else to its child.
func NewSequenceExecutor(child Executor) Executor { return newLayered(sequencing{child}, child) }

// The content of sequencing's own nodes is an Intrinsic or a mapped.
type sequencing struct{ child Executor }

// A mapped sequence's node has a function and a sequence as its parts.
type mapped struct{}

// A reduction waits for the child this often, so that it never reads far ahead of it.
const elementsInFlight = 64

var sequenceIntrinsics = map[Intrinsic]func(sequencing, *operation, *node) (*node, error){
	"sequence_map":       sequencing.mapElements,
	"sequence_reduce":    sequencing.reduce,
	"args_into_sequence": sequencing.fromStruct,
}

func (s sequencing) create(op *operation, value Value) (*node, error) {
	if intrinsic, ok := value.(Intrinsic); ok && sequenceIntrinsics[intrinsic] != nil {
		return op.make(intrinsic)
	}
	return op.createIn(s.child, value)
}

func (s sequencing) call(op *operation, function, argument *node) (*node, error) {
	intrinsic, isIntrinsic := function.content.(Intrinsic)
	if !isIntrinsic {
		return op.callIn(s.child, function, argument)
	}
	return callIntrinsic(intrinsic, argument, func() (*node, error) { return sequenceIntrinsics[intrinsic](s, op, argument) })
}

func callIntrinsic(intrinsic Intrinsic, argument *node, run func() (*node, error)) (result *node, err error) {
	if err = checkArity(true, argument); err == nil {
		result, err = run()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", intrinsic, err)
	}
	return result, nil
}

func (s sequencing) mapElements(op *operation, argument *node) (*node, error) {
	arguments, err := op.arguments(argument, 2)
	if err != nil {
		return nil, err
	}
	return op.make(mapped{}, arguments...)
}

func (s sequencing) fromStruct(op *operation, argument *node) (*node, error) {
	value, err := op.compute(argument)
	if err != nil {
		return nil, err
	}
	fields, isStruct := value.(Struct)
	if !isStruct {
		return nil, invalid("it needs a struct, not %s", describe(value))
	}
	elements, _ := convert(fields, func(_ int, element Element) (Value, error) { return element.Value, nil })
	sequence, err := gather(nil, elements)
	if err != nil {
		return nil, err
	}
	return op.createIn(s.child, sequence)
}

// An item puts one element of a sequence in the child.
type item func(op *operation) (*node, error)

// each visits the elements. The hint is their type, in case the sequence does not know it.
func (s sequencing) each(op *operation, n *node, hint Type, visit func(item) error) error {
	if _, isMapped := n.content.(mapped); isMapped {
		function := n.parts[0]
		return s.each(op, n.parts[1], function.functionType().Parameter, func(source item) error {
			return visit(func(op *operation) (*node, error) {
				element, err := source(op)
				if err != nil {
					return nil, err
				}
				return op.callIn(s.child, function, element)
			})
		})
	}
	value, err := op.compute(n)
	if err != nil {
		return err
	}
	sequence, isSequence := value.(Sequence)
	if !isSequence {
		return invalid("it needs a sequence, not %s", describe(value))
	}
	if sequence.element == nil {
		sequence.element = hint
	}
	for element, err := range sequence.Elements(op) {
		if err == nil {
			err = visit(func(op *operation) (*node, error) { return op.createIn(s.child, element) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s sequencing) reduce(op *operation, argument *node) (*node, error) {
	arguments, err := op.arguments(argument, 3)
	if err != nil {
		return nil, err
	}
	function, total, count := arguments[2], op.fold(arguments[1]), 0
	err = s.each(op, arguments[0], as[StructType](function.functionType().Parameter).field(1).Type, func(element item) error {
		err := total.step(s.child, function, element)
		if count++; err == nil && count%elementsInFlight == 0 {
			_, err = s.child.Compute(op, total.value.content.(held).id)
		}
		return err
	})
	return total.end(), err
}

func (s sequencing) export(op *operation, n *node) (Value, error) {
	if intrinsic, ok := n.content.(Intrinsic); ok {
		return intrinsic, nil
	}
	var elements []Value
	size := 0
	err := s.each(op, n, nil, func(element item) error {
		step := op.nested()
		defer step.end()
		embedded, err := element(step)
		if err != nil {
			return err
		}
		value, err := step.compute(embedded)
		if err != nil {
			return err
		}
		for _, tensor := range tensorsOf(value) {
			size += len(tensor.Bytes())
		}
		if elements = append(elements, value); size > tffwire.MaxEncoding {
			return tffwire.ErrTooLarge
		}
		return checkExtent(0, len(elements))
	})
	if err != nil {
		return nil, err
	}
	return gather(n.parts[0].functionType().Result, elements)
}
