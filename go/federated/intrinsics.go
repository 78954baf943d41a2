//go:build cgo

package federated

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/plasma"
)

type intrinsicFunc func(f *federating, op *operation, argument *node) (*node, error)

func withPlacement(at Placement, run func(*federating, *operation, Placement, *node) (*node, error)) intrinsicFunc {
	return func(f *federating, op *operation, argument *node) (*node, error) { return run(f, op, at, argument) }
}

var federatedIntrinsics = map[Intrinsic]intrinsicFunc{
	"federated_value_at_server":  withPlacement(AtServer, (*federating).value),
	"federated_value_at_clients": withPlacement(AtClients, (*federating).value),
	"federated_eval_at_server":   withPlacement(AtServer, (*federating).eval),
	"federated_eval_at_clients":  withPlacement(AtClients, (*federating).eval),
	"federated_zip_at_server":    withPlacement(AtServer, (*federating).zip),
	"federated_zip_at_clients":   withPlacement(AtClients, (*federating).zip),
	"federated_broadcast":        (*federating).broadcast,
	"federated_map":              (*federating).mapMembers,
	"federated_map_all_equal":    (*federating).mapMembers,
	"federated_apply":            (*federating).mapMembers,
	"federated_aggregate":        (*federating).aggregate,
	"federated_select":           (*federating).selectKeys,
}

func membersOf(n *node, at Placement) ([]*node, error) {
	if placement, _ := n.content.(Placement); placement != at {
		return nil, invalid("it needs a value at the %s", at)
	}
	return n.parts, nil
}

func (f *federating) value(op *operation, at Placement, value *node) (*node, error) {
	if err := checkUnplaced(value); err != nil {
		return nil, err
	}
	return f.spread(op, at, value)
}

func (f *federating) eval(op *operation, at Placement, function *node) (*node, error) {
	functions, err := f.value(op, at, function)
	if err != nil {
		return nil, err
	}
	return f.place(op, at, func(i int, child Executor) (*node, error) { return op.callIn(child, functions.parts[i], nil) })
}

func (f *federating) zip(op *operation, at Placement, argument *node) (*node, error) {
	var member func(n *node, i int) (*node, error)
	member = func(n *node, i int) (*node, error) {
		if !n.isStruct() {
			members, err := membersOf(n, at)
			if err != nil {
				return nil, err
			}
			return members[i], nil
		}
		elements, err := convert(n.parts, func(_ int, element *node) (*node, error) { return member(element, i) })
		if err != nil {
			return nil, err
		}
		return op.structOf(elements...)
	}
	return f.place(op, at, func(i int, child Executor) (*node, error) {
		zipped, err := member(argument, i)
		if err != nil {
			return nil, err
		}
		return op.embed(child, zipped)
	})
}

func (f *federating) broadcast(op *operation, value *node) (*node, error) {
	members, err := membersOf(value, AtServer)
	if err != nil {
		return nil, err
	}
	return f.spread(op, AtClients, members[0])
}

func (f *federating) mapMembers(op *operation, argument *node) (*node, error) {
	arguments, err := op.arguments(argument, 2)
	if err != nil {
		return nil, err
	}
	at, isPlaced := arguments[1].content.(Placement)
	if !isPlaced {
		return nil, invalid("it needs a federated value")
	}
	functions, err := f.value(op, at, arguments[0])
	if err != nil {
		return nil, err
	}
	return f.place(op, at, func(i int, child Executor) (*node, error) {
		return op.callIn(child, functions.parts[i], arguments[1].parts[i])
	})
}

func (f *federating) aggregate(op *operation, argument *node) (*node, error) {
	arguments, err := op.arguments(argument, 5)
	if err == nil {
		err = checkUnplaced(arguments[1:]...)
	}
	if err != nil {
		return nil, err
	}
	zero, accumulate, report := arguments[1], arguments[2], arguments[4] // One fold needs no merge.
	members, err := membersOf(arguments[0], AtClients)
	if err != nil {
		return nil, err
	}
	total := zero
	if len(members) > 0 {
		if total, err = foldMembers(op, f.groups[AtClients][0], zero, accumulate, members); err != nil {
			return nil, err
		}
	}
	return f.place(op, AtServer, func(_ int, server Executor) (*node, error) { return op.callIn(server, report, total) })
}

func foldMembers(op *operation, child Executor, zero, accumulate *node, members []*node) (_ *node, err error) {
	if accumulate, err = op.embed(child, accumulate); err != nil {
		return nil, err
	}
	total := op.fold(zero)
	for i := 0; i < len(members) && err == nil; i++ {
		err = total.step(child, accumulate, func(*operation) (*node, error) { return members[i], nil })
	}
	return total.end(), err
}

func (f *federating) selectKeys(op *operation, argument *node) (*node, error) {
	arguments, err := op.arguments(argument, 4) // The greatest key is only a hint.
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
	return f.place(op, AtClients, func(i int, child Executor) (*node, error) {
		elements := make([]Value, len(keys[i]))
		for j, key := range keys[i] {
			elements[j] = selected[key]
		}
		sequence, err := gather(arguments[3].functionType().Result, elements)
		if err != nil {
			return nil, err
		}
		return op.createIn(child, sequence)
	})
}

func keysOf(op *operation, keys *node) ([][]int32, error) {
	members, err := membersOf(keys, AtClients)
	if err != nil {
		return nil, err
	}
	return inParallel(op, members, func(_ int, member *node) ([]int32, error) {
		value, err := op.compute(member)
		if err != nil {
			return nil, err
		}
		tensor, _ := value.(Tensor)
		if want := (TensorType{DType: plasma.Int32, Shape: []int64{-1}}); !want.accepts(tensor.tensorType()) {
			return nil, mismatch(value, want, "")
		}
		keys, _ := tensor.Value().([]int32)
		return keys, nil
	})
}

// slicesFor calls the function once for each distinct key.
func (f *federating) slicesFor(op *operation, keys [][]int32, source, function *node) (map[int32]Value, error) {
	sources, err := membersOf(source, AtServer)
	if err != nil {
		return nil, err
	}
	functions, err := f.value(op, AtServer, function)
	if err != nil {
		return nil, err
	}
	wanted, server := slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys...)))), f.groups[AtServer][0]
	values, err := inParallel(op, wanted, func(_ int, key int32) (Value, error) {
		tensor, _ := plasma.NewTensor([]int32{key}) // One value is a scalar.
		n, err := op.createIn(server, Tensor{Tensor: tensor})
		if err == nil {
			n, err = op.structOf(sources[0], n)
		}
		if err == nil {
			n, err = op.callIn(server, functions.parts[0], n)
		}
		if err != nil {
			return nil, err
		}
		return op.compute(n)
	})
	byKey := map[int32]Value{}
	for i, value := range values {
		byKey[wanted[i]] = value
	}
	return byKey, err
}
