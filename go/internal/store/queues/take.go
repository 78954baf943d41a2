package queues

import (
	"slices"
	"sort"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// What a take may give as its epoch, besides the epoch of its iterator's earlier takes.
const (
	AnyEpoch     = -1 // It is not an iterator's.
	CurrentEpoch = -2 // It is an iterator's first.
)

// A Take asks for ready items. An iterator's ends with OutOfRange after its epoch.
type Take struct {
	Count      int64 // For a peek, the index.
	Peek       bool
	AllowSmall bool
	Epoch      int64
}

// Taken answers a take. The member has one more hold on each chunk.
type Taken struct {
	Epoch      int64
	Components []Component
	Chunks     []objects.Ref
	// Lent says that the reader may keep the chunks. Otherwise it must copy and release them.
	Lent bool
	// The rest is for barriers. Runs has, for each component, where its rows are.
	Indices []int64
	Keys    []string
	Runs    [][]Run
}

// A Run is consecutive rows of Taken.Chunks[Chunk].
type Run struct{ Chunk, First, Count uint32 }

// Take waits for items, and hands them over in the same step in which it removes them.
func (m *Member) Take(spec Spec, request uint32, take Take, done func(Taken, error)) Cancel {
	fail := func(err error) { done(Taken{}, err) }
	q, err := m.find(spec)
	if err == nil {
		err = q.admit(&take)
	}
	if err != nil {
		fail(err)
		return nil
	}
	q.readers.note(m.session.PID)
	list := &q.takers
	if take.Peek || take.Count == 0 {
		list = &q.others
	}
	return q.await(m, list, func() string {
		items, reason, err := q.choose(take)
		if err == nil && q.Kind == Area && reason == "" {
			err = spec.fits(items[0].parts[0].tensors)
		}
		if err != nil {
			fail(err)
		} else if reason == "" {
			done(q.deliver(m, request, take, items), nil)
		}
		return reason
	}, fail)
}

// admit checks a take when it starts, as TensorFlow does.
func (q *queue) admit(take *Take) error {
	if take.Epoch == CurrentEpoch {
		take.Epoch = q.readEpoch
	}
	ready := int64(len(q.ready))
	switch {
	case take.Count < 0:
		return invalid("%s: a count or an index cannot be %d", q.Spec, take.Count)
	case q.Kind == Barrier && (take.Peek || take.Count > objects.MaxIDs):
		return invalid("%s: a take removes its keys, and at most %d", q.Spec, objects.MaxIDs)
	case q.Kind == Area && !take.Peek && take.Count != 1 || take.Epoch < AnyEpoch || take.Epoch != AnyEpoch && (take.Peek || take.Count == 0):
		return invalid("%s: cannot take %d elements of epoch %d", q.Spec, take.Count, take.Epoch)
	case take.Epoch != AnyEpoch && take.Epoch < q.readEpoch:
		return errEndOfEpoch
	case q.Kind == Area || !q.closed || take.Epoch != AnyEpoch:
		return nil
	case take.AllowSmall:
		take.Count = min(take.Count, ready)
	default:
		ready += int64(len(q.incomplete))
	}
	if ready < max(take.Count, 1) {
		return q.errInsufficient(take.Count, "total", ready)
	}
	return nil
}

var errEndOfEpoch = status.Errorf(status.OutOfRange, "the epoch has ended")

func (q *queue) errInsufficient(requested int64, which string, size int64) error {
	if q.failure != nil || q.Kind == Area {
		return q.errDrained()
	}
	return status.Errorf(status.OutOfRange, "%s is closed and has insufficient elements (requested %d, %s size %d)", q.Spec, requested, which, size)
}

// choose returns the items for a take, or what it waits for, or its error.
func (q *queue) choose(take Take) (items []*item, reason string, err error) {
	available, iterating := q.ready, take.Epoch != AnyEpoch
	if iterating {
		available = available[:sort.Search(len(available), func(i int) bool { return available[i].epoch > take.Epoch })]
	}
	epochOver := iterating && take.Epoch < q.writeEpoch
	noMore := epochOver || q.closed && len(q.incomplete) == 0 || q.failed(take.Epoch)
	switch size := int64(len(available)); {
	case take.Peek && take.Count < size:
		return available[take.Count:][:1], "", nil
	case !take.Peek && take.Count <= size:
		return available[:take.Count], "", nil
	case !noMore:
		return nil, "elements", nil
	case !take.Peek && size > 0 && (take.AllowSmall || iterating):
		return available, "", nil
	case epochOver && !q.failed(take.Epoch):
		q.readEpoch = max(q.readEpoch, take.Epoch+1)
		return nil, "", errEndOfEpoch
	default:
		return nil, "", q.errInsufficient(take.Count, "current", size)
	}
}

func (q *queue) deliver(m *Member, request uint32, take Take, items []*item) Taken {
	taken, chunks := q.describe(items)
	taken.Epoch = take.Epoch
	var size int64
	whole := true // Whether each component is all of one chunk.
	for _, c := range chunks {
		q.registry.keeper.Share(c.Handle, m.session)
		size += c.size
		whole = whole && (q.Kind == Area || c.tensors[0].Shape[0] == int64(len(items)) && len(chunks) == len(q.Components))
	}
	taken.Lent = whole && q.registry.mayLend(size)
	for _, c := range chunks {
		c.lent = c.lent || taken.Lent
	}
	if len(items) == 0 {
		return taken
	}
	q.registry.takes++
	q.registry.takenBytes += size
	items = slices.Clone(items)
	m.allowUndo(request, chunks[0].Handle, func() { q.giveBack(m, items, chunks, take.Peek) })
	if !take.Peek {
		q.readers.elements += int64(len(items))
		clear(q.ready[:len(items)])
		q.ready = q.ready[len(items):]
		q.readEpoch = max(q.readEpoch, items[0].epoch)
		for _, it := range items {
			q.forget(it)
		}
	}
	return taken
}

func (q *queue) describe(items []*item) (taken Taken, chunks []*chunk) {
	taken.Components = q.Components
	if q.Kind == Area {
		c := items[0].parts[0].chunk
		taken.Chunks = []objects.Ref{c.Ref}
		return taken, []*chunk{c}
	}
	taken.Runs = make([][]Run, len(q.Components))
	positions := map[*chunk]uint32{}
	for _, it := range items {
		taken.Indices, taken.Keys = append(taken.Indices, it.index), append(taken.Keys, it.key)
		for i, p := range it.parts {
			runs := taken.Runs[i]
			if last := len(runs) - 1; last >= 0 && chunks[runs[last].Chunk] == p.chunk && runs[last].First+runs[last].Count == uint32(p.row) {
				runs[last].Count++
				continue
			}
			if _, listed := positions[p.chunk]; !listed {
				positions[p.chunk] = uint32(len(chunks))
				chunks, taken.Chunks = append(chunks, p.chunk), append(taken.Chunks, p.Ref)
			}
			taken.Runs[i] = append(runs, Run{positions[p.chunk], uint32(p.row), 1})
		}
	}
	return taken, chunks
}

// giveBack undoes a delivery that its client never saw.
func (q *queue) giveBack(m *Member, items []*item, chunks []*chunk, peeked bool) {
	if slices.ContainsFunc(chunks, func(c *chunk) bool { return !m.session.Holds(c.Handle) }) {
		return // The client has read it after all.
	}
	if !peeked && !q.deleted {
		for _, it := range items {
			for _, p := range it.parts {
				if p.rows++; p.rows == 1 {
					m.session.Share(p.Handle, q.registry.keeper)
					q.counted += p.counted
					p.review()
				}
			}
		}
		q.addReady(items...)
	}
	for _, c := range chunks {
		m.release(c.Handle)
	}
	q.advance()
}
