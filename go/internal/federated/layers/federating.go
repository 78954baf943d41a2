package layers

import (
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
)

// NewFederatingExecutor returns an executor that stores federated values and runs the federated intrinsics. It has
// a child for unplaced values, one for the server and one for each client.
func NewFederatingExecutor(unplaced, server executor.Executor, clients ...executor.Executor) executor.Executor {
	groups := map[tffvalue.Placement][]executor.Executor{
		tffvalue.AtServer:  {server},
		tffvalue.AtClients: slices.Clone(clients),
	}
	f := &federating{unplaced: unplaced, groups: groups}
	return executor.NewLayered(f, distinct(append([]executor.Executor{unplaced, server}, clients...))...)
}

// federating is the federating executor's layer. The content of its own nodes is a tffvalue.Intrinsic, or for a
// federated value its tffvalue.Placement. Such a node has one part for each participant, which is stored in that
// participant's executor.
type federating struct {
	unplaced executor.Executor
	// groups has the executor of each participant at a placement.
	groups map[tffvalue.Placement][]executor.Executor
}

func distinct(children []executor.Executor) (found []executor.Executor) {
	seen := map[executor.Executor]bool{}
	for _, child := range children {
		if !seen[child] {
			seen[child], found = true, append(found, child)
		}
	}
	return found
}

// inParallel is fallible.Map for work that may wait on a child. After an error it starts no further item.
func inParallel[From, To any](op *operation, items []From, f func(i int, item From) (To, error)) ([]To, error) {
	if len(items) == 1 {
		return fallible.Map(items, f)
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

// A memberFunc makes the member for participant i, in that participant's executor.
type memberFunc func(i int, child executor.Executor) (*node, error)

// place makes a federated value, and calls member for the participants in parallel.
func (f *federating) place(op *operation, at tffvalue.Placement, member memberFunc) (*node, error) {
	members, err := inParallel(op, f.groups[at], member)
	if err != nil {
		return nil, err
	}
	return op.NewNode(at, members...)
}

// spread makes a federated value whose members all equal n. If the participants have different executors, it
// copies n out of its own only once.
func (f *federating) spread(op *operation, at tffvalue.Placement, n *node) (*node, error) {
	if len(distinct(f.groups[at])) <= 1 {
		return f.placeEqual(op, at, func(child executor.Executor) (*node, error) { return op.MoveTo(child, n) })
	}
	value, err := op.Portable(n)
	if err != nil {
		return nil, err
	}
	return f.spreadValue(op, at, value)
}

// spreadValue is spread for a value that is in no executor yet. It gives each tensor an identity, so that the
// executors share one copy of it in the store.
func (f *federating) spreadValue(op *operation, at tffvalue.Placement, value tffvalue.Value) (*node, error) {
	value, _ = tffvalue.MapLeaves(value, func(part tffvalue.Value) (tffvalue.Value, error) {
		if tensor, ok := part.(tffvalue.Tensor); ok {
			return tffvalue.WithIdentity(tensor), nil
		}
		return part, nil
	})
	return f.placeEqual(op, at, func(child executor.Executor) (*node, error) { return op.CreateIn(child, value) })
}

// placeEqual makes a federated value in which participants with the same executor share one member. It calls
// member for one executor at a time.
func (f *federating) placeEqual(
	op *operation, at tffvalue.Placement, member func(executor.Executor) (*node, error),
) (*node, error) {
	made := map[executor.Executor]*node{}
	members, err := fallible.Map(f.groups[at], func(_ int, child executor.Executor) (_ *node, err error) {
		if made[child] == nil {
			made[child], err = member(child)
		}
		return made[child], err
	})
	if err != nil {
		return nil, err
	}
	return op.NewNode(at, members...)
}

func (f *federating) Create(op *operation, value tffvalue.Value) (*node, error) {
	switch value := value.(type) {
	case tffvalue.Intrinsic:
		if federatedIntrinsics[value] != nil {
			return op.NewNode(value)
		}
	case tffvalue.Placed:
		if err := tffvalue.CheckPlaced(value); err != nil {
			return nil, err
		}
		if value.AllEqual {
			return f.spreadValue(op, value.Placement, value.Members[0])
		}
		if count := len(f.groups[value.Placement]); len(value.Members) != count {
			return nil, invalid("the value has %d members, and the executor %d clients", len(value.Members), count)
		}
		return f.place(op, value.Placement, func(i int, child executor.Executor) (*node, error) {
			return op.CreateIn(child, value.Members[i])
		})
	}
	return op.CreateIn(f.unplaced, value)
}

func (f *federating) Call(op *operation, function, argument *node) (*node, error) {
	intrinsic, isIntrinsic := function.Content.(tffvalue.Intrinsic)
	if !isIntrinsic {
		if err := checkUnplaced(function, argument); err != nil {
			return nil, err
		}
		return op.CallIn(f.unplaced, function, argument)
	}
	return callIntrinsic(intrinsic, argument, func() (*node, error) {
		return federatedIntrinsics[intrinsic](f, op, argument)
	})
}

// checkUnplaced fails if any of the nodes is or contains a federated value. It skips nil ones.
func checkUnplaced(nodes ...*node) error {
	for _, n := range nodes {
		if n == nil {
			continue
		}
		if at, isPlaced := n.Content.(tffvalue.Placement); isPlaced {
			return invalid("a value at the %s stands where an unplaced one must", at)
		}
		if err := checkUnplaced(n.Parts...); err != nil {
			return err
		}
	}
	return nil
}

func (f *federating) Compute(op *operation, n *node) (tffvalue.Value, error) {
	at, isPlaced := n.Content.(tffvalue.Placement)
	if !isPlaced {
		return n.Content.(tffvalue.Intrinsic), nil
	}
	members, err := fallible.Map(n.Parts, func(_ int, member *node) (tffvalue.Value, error) {
		return op.Compute(member)
	})
	return tffvalue.Placed{Placement: at, AllEqual: at == tffvalue.AtServer, Members: members}, err
}
