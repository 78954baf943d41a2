package executor

import (
	"context"
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
)

// Invoke calls a function on an executor from the factory, and waits for the result. See federated.Invoke.
func Invoke(ctx context.Context, factory *Factory, function tffvalue.Value, argument any) (tffvalue.Value, error) {
	t, err := tffvalue.TypeOf(function)
	signature, isFunction := t.(tffvalue.FunctionType)
	if err != nil || !isFunction {
		return nil, invalid("cannot invoke %s: it must be a function whose type is known",
			tffvalue.Describe(function))
	}
	if (signature.Parameter == nil) != (argument == nil) {
		return nil, invalid("a function of type %v cannot take the argument %v", signature, argument)
	}
	inputs, cardinalities := []tffvalue.Value{function}, Cardinalities{}
	if argument != nil {
		converted, err := tffvalue.NewValue(argument, signature.Parameter)
		if err == nil {
			err = cardinalities.infer(converted)
		}
		if err != nil {
			return nil, fmt.Errorf("the argument: %w", err)
		}
		inputs = append(inputs, converted)
	}
	executor, err := factory.Lease(ctx, cardinalities)
	if err != nil {
		return nil, err
	}
	defer executor.Close()
	result, err := callAndCompute(ctx, executor, inputs)
	if err == nil {
		result, err = tffvalue.Restore(result, signature.Result)
	}
	if err != nil {
		factory.Discard(executor)
		return nil, err
	}
	return result, nil
}

func callAndCompute(ctx context.Context, executor Executor, inputs []tffvalue.Value) (tffvalue.Value, error) {
	op := &Operation{Context: ctx}
	defer op.End()
	nodes, err := fallible.Map(inputs, func(_ int, input tffvalue.Value) (*Node, error) {
		return op.CreateIn(executor, input)
	})
	if err != nil {
		return nil, err
	}
	result, err := op.CallIn(executor, nodes[0], append(nodes, nil)[1])
	if err != nil {
		return nil, err
	}
	return op.Compute(result)
}

// infer adds the number of members of each federated value in value, unless it is all-equal. It fails if two of
// them disagree.
func (c Cardinalities) infer(value tffvalue.Value) error {
	switch value := value.(type) {
	case tffvalue.Struct:
		for _, element := range value {
			if err := c.infer(element.Value); err != nil {
				return err
			}
		}
	case tffvalue.Placed:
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
