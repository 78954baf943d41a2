package queues

import (
	"fmt"
	"math"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// barrier is the policy of a barrier. A key is ready once each of its components has been inserted,
// and ready keys leave in the order of their first inserts. Its errors have TensorFlow's phrases.
type barrier struct {
	stream
	incomplete map[string]*item
	inserts    int64 // It counts only the inserts that brought a new key.
	cancelled  bool
}

func (*barrier) checkShape(spec wire.Spec, index int) error {
	switch shape := spec.Components[index].Shape; {
	case shape == nil || slices.Contains(shape, anySize):
		return invalid("%s: all shapes must be fully defined, and %s is not", spec, shape)
	case slices.Contains(shape, 0):
		return invalid("Empty tensors are not supported, but received shape '%s' at index %d", shape, index)
	}
	return nil
}

func (*barrier) shapesAgree(has, wanted wire.Shape) bool { return slices.Equal(has, wanted) }

func (b *barrier) knownComponents() ([]wire.Component, bool) {
	return b.Components, len(b.Components) > 0
}

func (*barrier) checkDraft(declared wire.Spec, d *draft) error {
	if count := len(declared.Components); d.Component < 0 || d.Component >= count {
		return invalid("The component ID is out of range %d > num_components (= %d)", d.Component, count)
	}
	want, got, keys := declared.Components[d.Component], d.tensors[0], len(d.Keys)
	shape := wire.Shape(got.Shape)
	isTooLong := func(key string) bool { return len(key) > wire.MaxNameSize }
	switch {
	case keys > wire.MaxIDs || slices.ContainsFunc(d.Keys, isTooLong):
		return invalid("an insert may have at most %d keys, of at most %d bytes", wire.MaxIDs, wire.MaxNameSize)
	case len(d.tensors) != 1 || got.DType != want.DType:
		return invalid("Signature mismatch: component %d of %s is %s, not %s",
			d.Component, declared, want.DType, got.DType)
	case len(shape) == 0 || shape[0] != int64(keys):
		return invalid("%s: values of shape %s do not have one row for each of %d keys", declared, shape, keys)
	case keys > 0 && slices.Contains(shape, 0):
		return invalid("Tensors with no elements are not supported %s", shape)
	case keys > 0 && !slices.Equal(shape[1:], want.Shape):
		return invalid("Shape mismatch in tuple component %d. Expected %s, got %s", d.Component, want.Shape, shape[1:])
	}
	return nil
}

func (b *barrier) refuses(d *draft) error {
	if b.cancelled || len(d.Keys) > 0 && b.drained() {
		b.refusedWrite = true
		return wire.Errorf(wire.Cancelled, "%s is closed.  Pending enqueues cancelled: %t.  "+
			"Number of new insertions: %d.  Number of incomplete keys: %d.  %s",
			b.Spec, b.cancelled, len(d.Keys), len(b.incomplete), b.howToReuseName())
	}
	if d.isLong() && !d.committing { // Only its commit may take long.
		return nil
	}
	// A key may come twice in one insert if its first row completes it, for then it starts anew.
	stillIncomplete := make(map[string]bool, min(len(d.Keys), objects.SliceSize))
	components := len(b.merged(d.spec).Components)
	for _, key := range d.Keys {
		it := b.incomplete[key]
		repeated, seen := stillIncomplete[key]
		missing := components
		switch {
		case repeated || !seen && it != nil && it.parts[d.Component].chunk != nil:
			return invalid("Key %s already has a value for component %d in %s", key, d.Component, b.Spec)
		case !seen && it != nil:
			missing = it.missing
		case b.closed:
			return wire.Errorf(wire.Cancelled,
				"%s is closed, but attempted to insert a brand new key: %s.  Pending enqueues cancelled: false.",
				b.Spec, key)
		}
		stillIncomplete[key] = missing > 1
		b.step()
	}
	return nil
}

func (*barrier) hasRoom(*draft) bool { return true }

// failsWhenStuck is true because a store that is full of incomplete keys would otherwise hang.
func (*barrier) failsWhenStuck() bool { return true }

func (b *barrier) add(d *draft) {
	insertsBefore, components := b.inserts, len(b.Components)
	d.rows, d.incompleteRows = len(d.Keys), len(d.Keys)
	d.insert = &insert{b, d.Component, d.Keys}
	var completed []*item
	for row, key := range d.Keys {
		it := b.incomplete[key]
		if it == nil {
			it = &item{
				index: math.MinInt64 + insertsBefore, arrival: b.nextArrival(), key: key,
				parts: make([]part, components), missing: components,
			}
			b.incomplete[key], b.inserts = it, insertsBefore+1
		}
		it.parts[d.Component] = part{d.chunk, row}
		if it.missing--; it.missing == 0 {
			b.removeIncomplete(it)
			it.epoch, completed = b.writeEpoch, appendAside(b.queue, completed, it)
		}
		b.step()
	}
	d.updateState()
	b.addReady(completed...)
}

func (b *barrier) removeIncomplete(it *item) {
	delete(b.incomplete, it.key)
	for _, p := range it.parts {
		if p.chunk != nil {
			if p.incompleteRows--; p.incompleteRows == 0 {
				p.updateState()
			}
		}
	}
}

// checkTake judges a take from a closed barrier by the keys that it has now, as TensorFlow does.
// An iterator, or a take that asks for it, waits for the incomplete keys instead.
func (b *barrier) checkTake(t *taker) (wire.Take, error) {
	take := t.Take
	if take.Peek || take.Count > wire.MaxIDs {
		return take, invalid("%s: a take removes its keys, and at most %d", b.Spec, wire.MaxIDs)
	}
	if !b.closed || take.Epoch != wire.AnyEpoch || take.AwaitIncomplete {
		return take, b.checkIteratorLimit(t)
	}
	available := int64(len(b.ready))
	if take.AllowSmall {
		take.Count = min(take.Count, available)
	} else {
		available += int64(len(b.incomplete))
	}
	switch {
	case available >= max(take.Count, 1):
		return take, nil
	case t.hasFailed(true):
		return take, t.hearFailure()
	}
	return take, b.errInsufficient(take.Count, "total", available)
}

func (b *barrier) describe(items []*item) (taken wire.Taken, chunks []*chunk, lendable bool) {
	taken.Components, taken.Runs = b.Components, make([][]wire.Run, len(b.Components))
	b.aside(len(items), func() {
		taken.Indices, taken.Keys = make([]int64, 0, len(items)), make([]string, 0, len(items))
	})
	positions := map[*chunk]uint32{}
	for _, it := range items {
		b.step()
		taken.Indices, taken.Keys = append(taken.Indices, it.index), append(taken.Keys, it.key)
		for i, p := range it.parts {
			runs, row := taken.Runs[i], uint32(p.row)
			if n := len(runs) - 1; n >= 0 && chunks[runs[n].Chunk] == p.chunk && runs[n].First+runs[n].Count == row {
				runs[n].Count++
				continue
			}
			if _, listed := positions[p.chunk]; !listed {
				positions[p.chunk] = uint32(len(chunks))
				chunks, taken.Chunks = appendAside(b.queue, chunks, p.chunk), appendAside(b.queue, taken.Chunks, p.Ref)
			}
			taken.Runs[i] = appendAside(b.queue, runs, wire.Run{Chunk: positions[p.chunk], First: row, Count: 1})
		}
	}
	isPartial := func(c *chunk) bool {
		return len(chunks) != len(b.Components) || c.tensors[0].Shape[0] != int64(len(items))
	}
	return taken, chunks, !slices.ContainsFunc(chunks, isPartial)
}

func (b *barrier) errTooFew(wanted, available int64) error {
	return b.errInsufficient(wanted, "current", available)
}

func (b *barrier) errInsufficient(wanted int64, which string, available int64) error {
	return wire.Errorf(wire.OutOfRange, "%s is closed and has insufficient elements (requested %d, %s size %d)",
		b.Spec, wanted, which, available)
}

func (b *barrier) sizes() (ready, incomplete int) { return len(b.ready), len(b.incomplete) }

func (b *barrier) explain() string {
	if len(b.incomplete) == 0 {
		return ""
	}
	return fmt.Sprintf("%d keys lack a component", len(b.incomplete))
}

func (b *barrier) checkClose(cancel bool) error {
	if b.closed && (b.cancelled || !cancel) {
		return wire.Errorf(wire.Cancelled, "%s is already closed.", b.Spec)
	}
	return nil
}

func (b *barrier) cancel() {
	b.cancelled = true
	dropped := b.incomplete
	b.incomplete = map[string]*item{}
	b.inTurn(len(dropped), func() {
		for _, it := range dropped {
			b.removeIncomplete(it)
			b.releaseParts(it)
			b.step()
		}
	})
}
