package queues

import (
	"fmt"
	"math"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// barrier collects components by key. A key is ready once each of its components has been inserted,
// and ready keys leave in the order of their first inserts. Its errors have TensorFlow's phrases.
type barrier struct {
	stream
	incomplete map[string]*item
	inserts    int64 // It counts only the inserts that brought a new key.
	expiring
}

func setUpBarrier(q *queue) {
	q.kind = &barrier{stream: stream{queue: q}, incomplete: map[string]*item{}}
	// A store that is full of incomplete keys would hang, if inserts did not fail when they are stuck.
	q.traits = traits{shapes: exactShapes, servesInOrder: true, failsWhenStuck: true, closesOnce: true}
}

func (b *barrier) admit(d *draft) (hasRoom bool, err error) {
	to, err := as[wire.ToBarrier](b.queue, d.To)
	if err == nil {
		err = checkInsert(b.merged(d.spec), to.Component, d)
	}
	if err == nil {
		err = b.checkNewRows(to.Component, d)
	}
	return true, err
}

func checkInsert(declared wire.Spec, component int, d *draft) error {
	if count := len(declared.Components); component < 0 || component >= count {
		return invalid("The component ID is out of range %d > num_components (= %d)", component, count)
	}
	want, got, keys := declared.Components[component], d.tensors[0], len(d.keys)
	shape := wire.Shape(got.Shape)
	switch {
	case len(d.tensors) != 1 || got.DType != want.DType:
		return invalid("Signature mismatch: component %d of %s is %s, not %s",
			component, declared, want.DType, got.DType)
	case len(shape) == 0 || shape[0] != int64(keys):
		return invalid("%s: values of shape %s do not have one row for each of %d keys", declared, shape, keys)
	case keys > 0 && slices.Contains(shape, 0):
		return invalid("Tensors with no elements are not supported %s", shape)
	case keys > 0 && !slices.Equal(shape[1:], want.Shape):
		return invalid("Shape mismatch in tuple component %d. Expected %s, got %s", component, want.Shape, shape[1:])
	}
	return nil
}

func (b *barrier) checkNewRows(component int, d *draft) error {
	if b.cancelled || len(d.keys) > 0 && b.drained() {
		b.refusedWrite = true
		return wire.Errorf(wire.Cancelled, "%s is closed.  Pending enqueues cancelled: %t.  "+
			"Number of new insertions: %d.  Number of incomplete keys: %d.  %s",
			b.Spec, b.cancelled, len(d.keys), len(b.incomplete), b.howToReuseName())
	}
	// Only a commit may take long, and a waiting insert is tried again after each release in the store.
	if isWaiting := d.isChecked && !d.hasPages; d.isLong() && !d.committing || isWaiting && !b.closed {
		return nil
	}
	// A key may come twice in one insert if its first row completes it, for then it starts anew.
	stillIncomplete := make(map[string]bool, min(len(d.keys), objects.SliceSize))
	components := len(b.merged(d.spec).Components)
	for _, key := range d.keys {
		it := b.incomplete[key]
		repeated, seen := stillIncomplete[key]
		missing := components
		switch {
		case repeated || !seen && it != nil && it.parts[component].chunk != nil:
			return invalid("Key %s already has a value for component %d in %s", key, component, b.Spec)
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

func (b *barrier) add(d *draft) {
	insertsBefore, components, component := b.inserts, len(b.Components), d.To.(wire.ToBarrier).Component
	d.rows, d.incompleteRows = len(d.keys), len(d.keys)
	d.insert = &insert{b, component, d.keys}
	var completed []*item
	for row, key := range d.keys {
		it := b.incomplete[key]
		if it == nil {
			it = &item{
				index: math.MinInt64 + insertsBefore, arrival: b.nextArrival(), key: key,
				parts: make([]part, components), missing: components,
			}
			b.incomplete[key], b.inserts = it, insertsBefore+1
		}
		it.parts[component] = part{d.chunk, row}
		if it.missing--; it.missing == 0 {
			b.removeIncomplete(it)
			it.epoch, completed = b.writeEpoch, appendAside(b.queue, completed, it)
		} else {
			b.startAging(it)
		}
		b.step()
	}
	d.updateState()
	b.addReady(completed...)
}

func (b *barrier) removeIncomplete(it *item) {
	delete(b.incomplete, it.key)
	b.stopAging(it)
	for _, p := range it.parts {
		if p.chunk != nil {
			if p.incompleteRows--; p.incompleteRows == 0 {
				p.updateState()
			}
		}
	}
}

// checkTake judges a take from a closed barrier by the keys that it has now, as TensorFlow does.
// An iterator, a take of up to some keys, or one that asks for it, waits for the incomplete keys instead.
func (b *barrier) checkTake(t *taker) error {
	if t.Count > wire.MaxIDs {
		return invalid("%s: a take may have at most %d keys", b.Spec, wire.MaxIDs)
	}
	if err := b.checkNext(t); err != nil || !b.closed || t.iterates() || t.UpTo || t.AwaitIncomplete {
		return err
	}
	available := int64(len(b.ready))
	if t.AllowSmall {
		t.Count = min(t.Count, available)
	} else {
		available += int64(len(b.incomplete))
	}
	switch {
	case available >= max(t.Count, 1):
		return nil
	case t.hasFailed(true):
		return t.hearFailure()
	}
	return b.errTooFew(t.Count, "total", available)
}

func (b *barrier) handOver(t *taker, items []*item) handover {
	var taken wire.Taken
	var chunks []*chunk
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
	lendable := !slices.ContainsFunc(chunks, isPartial)
	return b.withRemoval(t, items, handover{Taken: taken, chunks: chunks, lendable: lendable})
}

func (b *barrier) status() status {
	s := status{ready: len(b.ready), incomplete: len(b.incomplete), expired: b.expired}
	if s.incomplete > 0 {
		s.cause = fmt.Sprintf("%d keys lack a component", s.incomplete)
	}
	return s
}

func (b *barrier) drop(which itemState) {
	if which == readyItems {
		b.discard(b.takeAll())
		return
	}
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
