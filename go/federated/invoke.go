//go:build cgo

package federated

import (
	"context"
	"fmt"
)

// Invoke calls a function whose type is known, and returns its result with the names that the type
// has. It converts the argument, which is nil for none, as NewValue does, and counts the clients in
// it. If the call fails, the factory drops the executor.
func Invoke(ctx context.Context, factory *Factory, function Value, argument any) (Value, error) {
	t, err := TypeOf(function)
	signature, isFunction := t.(FunctionType)
	if err != nil || !isFunction {
		return nil, invalid("cannot invoke %s: it must be a function whose type is known", describe(function))
	}
	if (signature.Parameter == nil) != (argument == nil) {
		return nil, invalid("a function of type %v cannot take the argument %v", signature, argument)
	}
	inputs, cardinalities := []Value{function}, Cardinalities{}
	if argument != nil {
		converted, err := NewValue(argument, signature.Parameter)
		if err == nil {
			err = cardinalities.infer(converted)
		}
		if err != nil {
			return nil, fmt.Errorf("the argument: %w", err)
		}
		inputs = append(inputs, converted)
	}
	executor, err := factory.lease(ctx, cardinalities)
	if err != nil {
		return nil, err
	}
	defer executor.Close()
	result, err := callAndCompute(ctx, executor, inputs)
	if err == nil {
		result, err = restore(result, signature.Result)
	}
	if err != nil {
		factory.discard(executor)
		return nil, err
	}
	return result, nil
}

func callAndCompute(ctx context.Context, executor Executor, inputs []Value) (Value, error) {
	op := &operation{Context: ctx}
	defer op.end()
	nodes, err := convert(inputs, func(_ int, input Value) (*node, error) { return op.createIn(executor, input) })
	if err != nil {
		return nil, err
	}
	result, err := op.callIn(executor, nodes[0], append(nodes, nil)[1])
	if err != nil {
		return nil, err
	}
	return op.compute(result)
}

func (c Cardinalities) infer(value Value) error {
	switch value := value.(type) {
	case Struct:
		for _, element := range value {
			if err := c.infer(element.Value); err != nil {
				return err
			}
		}
	case Placed:
		if value.AllEqual {
			break
		}
		if count, seen := c[value.Placement]; seen && count != len(value.Members) {
			return invalid("it has values for %d and for %d %s", count, len(value.Members), value.Placement)
		}
		c[value.Placement] = len(value.Members)
	}
	return nil
}
