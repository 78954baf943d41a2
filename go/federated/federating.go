//go:build cgo

package federated

import (
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// NewFederatingExecutor holds federated values and runs the federated intrinsics, for the clients in
// parallel. It has a child for each client. Any of the children may be the same executor, and then a
// value passes between them with no copy.
func NewFederatingExecutor(unplaced, server Executor, clients ...Executor) Executor {
	f := &federating{unplaced: unplaced, groups: map[Placement][]Executor{AtServer: {server}, AtClients: slices.Clone(clients)}}
	return newLayered(f, distinct(append([]Executor{unplaced, server}, clients...))...)
}

// The content of federating's own nodes is an Intrinsic or a Placement. A node of the latter has a
// part for each participant, which is held in that one's executor.
type federating struct {
	unplaced Executor
	groups   map[Placement][]Executor
}

func distinct(executors []Executor) (found []Executor) {
	seen := map[Executor]bool{}
	for _, executor := range executors {
		if !seen[executor] {
			seen[executor], found = true, append(found, executor)
		}
	}
	return found
}

// inParallel is convert for work that may wait on a child. After an error it starts no more.
func inParallel[From, To any](op *operation, items []From, f func(i int, item From) (To, error)) ([]To, error) {
	if len(items) == 1 {
		return convert(items, f)
	}
	group, ctx := errgroup.WithContext(op)
	group.SetLimit(max(32, 4*runtime.GOMAXPROCS(0)))
	results := make([]To, len(items))
	for i, item := range items {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[i], err = f(i, item)
			}
			return err
		})
	}
	return results, group.Wait()
}

// place makes a federated value of what member gives for each participant.
func (f *federating) place(op *operation, at Placement, member func(i int, child Executor) (*node, error)) (*node, error) {
	members, err := inParallel(op, f.groups[at], member)
	if err != nil {
		return nil, err
	}
	return op.make(at, members...)
}

// spread gives every participant the same value, with one copy for all the executors that lack it.
func (f *federating) spread(op *operation, at Placement, n *node) (*node, error) {
	if len(distinct(f.groups[at])) <= 1 {
		return f.placeEqual(op, at, func(child Executor) (*node, error) { return op.embed(child, n) })
	}
	value, err := op.portable(n)
	if err != nil {
		return nil, err
	}
	return f.spreadValue(op, at, value)
}

func (f *federating) spreadValue(op *operation, at Placement, value Value) (*node, error) {
	value, _ = transform(value, func(part Value) (Value, error) {
		if tensor, ok := part.(Tensor); ok {
			tensor.identity = plasma.NewObjectID()
			return tensor, nil
		}
		return part, nil
	})
	return f.placeEqual(op, at, func(child Executor) (*node, error) { return op.createIn(child, value) })
}

// placeEqual asks for one member in each executor, one after another.
func (f *federating) placeEqual(op *operation, at Placement, member func(Executor) (*node, error)) (*node, error) {
	made := map[Executor]*node{}
	members, err := convert(f.groups[at], func(_ int, child Executor) (_ *node, err error) {
		if made[child] == nil {
			made[child], err = member(child)
		}
		return made[child], err
	})
	if err != nil {
		return nil, err
	}
	return op.make(at, members...)
}

func (f *federating) create(op *operation, value Value) (*node, error) {
	switch value := value.(type) {
	case Intrinsic:
		if federatedIntrinsics[value] != nil {
			return op.make(value)
		}
	case Placed:
		if err := value.check(); err != nil {
			return nil, err
		}
		if value.AllEqual {
			return f.spreadValue(op, value.Placement, value.Members[0])
		}
		if count := len(f.groups[value.Placement]); len(value.Members) != count {
			return nil, invalid("the value has %d members, and the executor %d clients", len(value.Members), count)
		}
		return f.place(op, value.Placement, func(i int, child Executor) (*node, error) { return op.createIn(child, value.Members[i]) })
	}
	return op.createIn(f.unplaced, value)
}

func (f *federating) call(op *operation, function, argument *node) (*node, error) {
	intrinsic, isIntrinsic := function.content.(Intrinsic)
	if !isIntrinsic {
		if err := checkUnplaced(function, argument); err != nil {
			return nil, err
		}
		return op.callIn(f.unplaced, function, argument)
	}
	return callIntrinsic(intrinsic, argument, func() (*node, error) { return federatedIntrinsics[intrinsic](f, op, argument) })
}

func checkUnplaced(nodes ...*node) error {
	for _, n := range nodes {
		if n == nil {
			continue
		}
		if at, isPlaced := n.content.(Placement); isPlaced {
			return invalid("a value at the %s stands where an unplaced one must", at)
		}
		if err := checkUnplaced(n.parts...); err != nil {
			return err
		}
	}
	return nil
}

func (f *federating) export(op *operation, n *node) (Value, error) {
	at, isPlaced := n.content.(Placement)
	if !isPlaced {
		return n.content.(Intrinsic), nil
	}
	members, err := convert(n.parts, func(_ int, member *node) (Value, error) { return op.compute(member) })
	return Placed{Placement: at, AllEqual: at == AtServer, Members: members}, err
}
