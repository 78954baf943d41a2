package queues

import (
	"cmp"
	"errors"
	"slices"
	"sort"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A stream is the part of a kind that hands each item to one reader, first in first out, and epoch
// by epoch. Staging areas and barriers share it.
type stream struct {
	*queue
	ready       []*item // They are sorted by compareItems.
	lastArrival uint64

	readEpoch      int64 // All earlier epochs have been read.
	takenFromEpoch int64 // This many items of the read epoch have been taken.
	iterators      map[iteratorID]*iterator
	connections    map[*Member]*connection
}

func compareItems(a, b *item) int {
	return cmp.Or(cmp.Compare(a.epoch, b.epoch), cmp.Compare(a.index, b.index), cmp.Compare(a.arrival, b.arrival))
}

func (s *stream) nextArrival() uint64 {
	s.lastArrival++
	return s.lastArrival
}

// addReady merges items into the ready ones. A barrier's late key belongs far from the end, so the items that follow it
// are moved as a block, and not sorted again.
func (s *stream) addReady(items ...*item) {
	slices.SortFunc(items, func(a, b *item) int {
		s.step()
		return compareItems(a, b)
	})
	unmoved := len(s.ready)
	s.ready = appendAside(s.queue, s.ready, items...)
	for before, it := range slices.Backward(items) {
		place := unmoved
		if place > 0 && compareItems(s.ready[place-1], it) > 0 {
			place, _ = slices.BinarySearchFunc(s.ready[:unmoved], it, compareItems)
		}
		copy(s.ready[place+before+1:], s.ready[place:unmoved])
		s.ready[place+before], unmoved = it, place
		s.step()
	}
}

func (s *stream) takeAll() (items []*item) {
	items, s.ready = s.ready, nil
	return items
}

// checkNext checks a take that has a Next, or a peek that has been turned into one.
func (s *stream) checkNext(t *taker) error {
	if _, err := as[wire.Next](s.queue, t.what); err != nil && !t.peeks {
		return err
	}
	t.recallFailures()
	switch c := s.connections[t.member]; {
	case t.Count < 0:
		return invalid("%s: a count or an index cannot be %d", t.spec, t.Count)
	case t.UpTo && t.Count == 0:
		return invalid("%s: a take of up to some keys must allow at least one", t.spec)
	case t.iterates() && (t.Epoch < 0 || t.Count == 0):
		return invalid("%s: cannot take %d elements of epoch %d", t.spec, t.Count, t.Epoch)
	case t.iterates() && c != nil && c.openIterators >= perConnectionLimit && s.iterators[t.id] == nil:
		return errTooManyIterators(s.Spec, perConnectionLimit)
	}
	return nil
}

func (s *stream) begin(t *taker) {
	if t.iterates() {
		t.iterator = s.openIterator(t.id, t.Next)
		s.warnIfFinished(t)
	}
}

// warnIfFinished tells a new reader that the queue is left over from an earlier run.
func (s *stream) warnIfFinished(t *taker) {
	r := t.iterator.reader
	isNew := r.lastEpoch == noEpoch && !r.sharing && !r.toldFinished
	if isNew && s.drained() && s.readers.elements > 0 && (len(s.ready) == 0 || s.refusedWrite) {
		r.toldFinished = true
		t.notify("%s was finished before this reader came: others have read %d of its elements, and %d are left. %s",
			s.Spec, s.readers.elements, len(s.ready), s.howToReuseName())
	}
}

func (s *stream) abandon(t *taker, err error) {
	// An iterator that has had nothing leaves no trace, and neither does one that has had all.
	if it := t.iterator; it != nil && (it.taken == 0 || wire.CodeOf(err) == wire.OutOfRange) {
		s.closeIterator(it)
	}
}

func (s *stream) choose(t *taker) ([]*item, reason, error) {
	for {
		if t.iterator != nil {
			t.Epoch = t.iterator.epoch
		}
		items, waitsFor, err := s.chooseInEpoch(t)
		if !errors.Is(err, errEndOfEpoch) || s.reachEndOfEpoch(t.iterator, t.SkipEmptyEpochs) {
			return items, waitsFor, err
		}
	}
}

func (s *stream) chooseInEpoch(t *taker) ([]*item, reason, error) {
	available, iterating := s.ready, t.iterates()
	if iterating {
		if t.Epoch < s.readEpoch {
			return nil, answered, errEndOfEpoch
		}
		available = available[:sort.Search(len(available), func(i int) bool { return available[i].epoch > t.Epoch })]
	}
	epochIsWhole := iterating && t.Epoch < s.writeEpoch
	isOver := epochIsWhole || s.drained()
	switch size := int64(len(available)); {
	case t.peeks && t.Count < size:
		return available[t.Count:][:1], answered, nil
	case !t.peeks && t.Count <= size:
		return available[:t.Count], answered, nil
	case t.UpTo && size > 0:
		return available, answered, nil
	case !isOver && !t.hasFailed(false):
		return nil, forElements, nil
	case !t.peeks && size > 0 && (t.AllowSmall || iterating):
		return available, answered, nil
	case t.hasFailed(isOver):
		return nil, answered, t.hearFailure()
	case epochIsWhole:
		return nil, answered, errEndOfEpoch
	default:
		return nil, answered, s.errTooFew(t.Count, "current", size)
	}
}

// withRemoval completes the handover of the oldest items.
func (s *stream) withRemoval(t *taker, items []*item, h handover) handover {
	h.Epoch = t.Epoch
	h.remove = func() {
		s.countTaken(t.iterator, items[0].epoch, int64(len(items)))
		clear(s.ready[:len(items)])
		s.ready = s.ready[len(items):]
	}
	h.restore = func() { s.addReady(items...) }
	return h
}

// countTaken records a take of items from an epoch. The iterator is nil if the take ignored epochs.
func (s *stream) countTaken(it *iterator, epoch, count int64) {
	s.moveReadEpoch(epoch)
	s.takenFromEpoch += count
	if it != nil {
		it.countTaken(count)
	}
}
