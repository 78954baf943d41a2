package layers

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/plasma"
)

type intrinsicFunc func(f *federating, op *operation, argument *node) (*node, error)

type placedIntrinsicFunc func(f *federating, op *operation, at tffvalue.Placement, argument *node) (*node, error)

func withPlacement(at tffvalue.Placement, run placedIntrinsicFunc) intrinsicFunc {
	return func(f *federating, op *operation, argument *node) (*node, error) { return run(f, op, at, argument) }
}

var federatedIntrinsics = map[tffvalue.Intrinsic]intrinsicFunc{
	"federated_value_at_server":  withPlacement(tffvalue.AtServer, (*federating).value),
	"federated_value_at_clients": withPlacement(tffvalue.AtClients, (*federating).value),
	"federated_eval_at_server":   withPlacement(tffvalue.AtServer, (*federating).eval),
	"federated_eval_at_clients":  withPlacement(tffvalue.AtClients, (*federating).eval),
	"federated_zip_at_server":    withPlacement(tffvalue.AtServer, (*federating).zip),
	"federated_zip_at_clients":   withPlacement(tffvalue.AtClients, (*federating).zip),
	"federated_broadcast":        (*federating).broadcast,
	"federated_map":              (*federating).mapMembers,
	"federated_map_all_equal":    (*federating).mapMembers,
	"federated_apply":            (*federating).mapMembers,
	"federated_aggregate":        (*federating).aggregate,
	"federated_select":           (*federating).selectKeys,
}

func membersOf(n *node, at tffvalue.Placement) ([]*node, error) {
	if placement, _ := n.Content.(tffvalue.Placement); placement != at {
		return nil, invalid("it needs a value at the %s", at)
	}
	return n.Parts, nil
}

func (f *federating) value(op *operation, at tffvalue.Placement, value *node) (*node, error) {
	if err := checkUnplaced(value); err != nil {
		return nil, err
	}
	return f.spread(op, at, value)
}

func (f *federating) eval(op *operation, at tffvalue.Placement, function *node) (*node, error) {
	functions, err := f.value(op, at, function)
	if err != nil {
		return nil, err
	}
	return f.place(op, at, func(i int, child executor.Executor) (*node, error) {
		return op.CallIn(child, functions.Parts[i], nil)
	})
}

func (f *federating) zip(op *operation, at tffvalue.Placement, argument *node) (*node, error) {
	var member func(n *node, i int) (*node, error)
	member = func(n *node, i int) (*node, error) {
		if !n.IsStruct() {
			members, err := membersOf(n, at)
			if err != nil {
				return nil, err
			}
			return members[i], nil
		}
		elements, err := fallible.Map(n.Parts, func(_ int, element *node) (*node, error) {
			return member(element, i)
		})
		if err != nil {
			return nil, err
		}
		return op.StructOf(elements...)
	}
	return f.place(op, at, func(i int, child executor.Executor) (*node, error) {
		zipped, err := member(argument, i)
		if err != nil {
			return nil, err
		}
		return op.MoveTo(child, zipped)
	})
}

func (f *federating) broadcast(op *operation, value *node) (*node, error) {
	members, err := membersOf(value, tffvalue.AtServer)
	if err != nil {
		return nil, err
	}
	return f.spread(op, tffvalue.AtClients, members[0])
}

func (f *federating) mapMembers(op *operation, argument *node) (*node, error) {
	arguments, err := op.Arguments(argument, 2)
	if err != nil {
		return nil, err
	}
	at, isPlaced := arguments[1].Content.(tffvalue.Placement)
	if !isPlaced {
		return nil, invalid("it needs a federated value")
	}
	functions, err := f.value(op, at, arguments[0])
	if err != nil {
		return nil, err
	}
	return f.place(op, at, func(i int, child executor.Executor) (*node, error) {
		return op.CallIn(child, functions.Parts[i], arguments[1].Parts[i])
	})
}

func (f *federating) aggregate(op *operation, argument *node) (*node, error) {
	arguments, err := op.Arguments(argument, 5)
	if err == nil {
		err = checkUnplaced(arguments[1:]...)
	}
	if err != nil {
		return nil, err
	}
	// Argument 3 merges partial totals. It is not needed, because a single fold covers all the clients.
	zero, accumulate, report := arguments[1], arguments[2], arguments[4]
	members, err := membersOf(arguments[0], tffvalue.AtClients)
	if err != nil {
		return nil, err
	}
	total := zero
	if len(members) > 0 {
		firstClient := f.groups[tffvalue.AtClients][0]
		if total, err = foldMembers(op, firstClient, zero, accumulate, members); err != nil {
			return nil, err
		}
	}
	return f.place(op, tffvalue.AtServer, func(_ int, server executor.Executor) (*node, error) {
		return op.CallIn(server, report, total)
	})
}

func foldMembers(op *operation, child executor.Executor, zero, accumulate *node, members []*node) (*node, error) {
	accumulate, err := op.MoveTo(child, accumulate)
	if err != nil {
		return nil, err
	}
	total := op.NewFold(zero)
	for i := 0; i < len(members) && err == nil; i++ {
		err = total.Step(child, accumulate, func(*operation) (*node, error) { return members[i], nil })
	}
	return total.End(), err
}

// selectKeys runs federated_select. It gives each client the sequence of function(source, key) for that client's
// keys.
func (f *federating) selectKeys(op *operation, argument *node) (*node, error) {
	// The arguments are the keys, the greatest key, the source and a function. The greatest key is not needed.
	arguments, err := op.Arguments(argument, 4)
	if err != nil {
		return nil, err
	}
	keys, err := keysOf(op, arguments[0])
	if err != nil {
		return nil, err
	}
	selected, err := f.slicesFor(op, keys, arguments[2], arguments[3])
	if err != nil {
		return nil, err
	}
	return f.place(op, tffvalue.AtClients, func(i int, child executor.Executor) (*node, error) {
		elements := make([]tffvalue.Value, len(keys[i]))
		for j, key := range keys[i] {
			elements[j] = selected[key]
		}
		sequence, err := tffvalue.SequenceOfResults(arguments[3].FunctionType().Result, elements)
		if err != nil {
			return nil, err
		}
		return op.CreateIn(child, sequence)
	})
}

func keysOf(op *operation, keys *node) ([][]int32, error) {
	members, err := membersOf(keys, tffvalue.AtClients)
	if err != nil {
		return nil, err
	}
	return inParallel(op, members, func(_ int, member *node) ([]int32, error) {
		value, err := op.Compute(member)
		if err != nil {
			return nil, err
		}
		tensor, _ := value.(tffvalue.Tensor)
		want := tffvalue.TensorType{DType: plasma.Int32, Shape: []int64{-1}}
		if given, _ := tffvalue.TypeOf(tensor); !tffvalue.Assignable(want, given) {
			return nil, tffvalue.Mismatch(value, want, "")
		}
		keys, _ := tensor.Value().([]int32)
		return keys, nil
	})
}

// slicesFor calls function(source, key) at the server, once for each distinct key, and returns the results by key.
func (f *federating) slicesFor(
	op *operation, keys [][]int32, source, function *node,
) (map[int32]tffvalue.Value, error) {
	sources, err := membersOf(source, tffvalue.AtServer)
	if err != nil {
		return nil, err
	}
	functions, err := f.value(op, tffvalue.AtServer, function)
	if err != nil {
		return nil, err
	}
	wanted := slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys...))))
	server := f.groups[tffvalue.AtServer][0]
	values, err := inParallel(op, wanted, func(_ int, key int32) (tffvalue.Value, error) {
		// This cannot fail, because one value always makes a scalar.
		tensor, _ := plasma.NewTensor([]int32{key})
		n, err := op.CreateIn(server, tffvalue.Tensor{Tensor: tensor})
		if err == nil {
			n, err = op.StructOf(sources[0], n)
		}
		if err == nil {
			n, err = op.CallIn(server, functions.Parts[0], n)
		}
		if err != nil {
			return nil, err
		}
		return op.Compute(n)
	})
	byKey := map[int32]tffvalue.Value{}
	for i, value := range values {
		byKey[wanted[i]] = value
	}
	return byKey, err
}
