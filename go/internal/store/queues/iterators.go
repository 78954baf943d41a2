package queues

import (
	"maps"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// This file decides which epoch each iterator of a stream reads. There are two aims:
//
//  1. A lone reader never gets an empty epoch. It may stop after an epoch's last element without seeing the end,
//     and its next iterator must then read the next epoch.
//  2. Readers that share a stream count the same epochs. One that comes too late for an epoch gets it empty.

const noEpoch = -1

// A connection is what a stream remembers of the readers of one Member.
type connection struct {
	readers       map[uint64]*reader
	openIterators int
}

// A reader is a client's object for a queue, such as a dataset. It makes one iterator after another.
type reader struct {
	lastEpoch int64 // It last took from this epoch, which is noEpoch until it has taken anything.
	// sharing says that it has read an epoch beside another reader. From then on it skips no epoch.
	sharing bool
	// dueEpoch is where its next iterator starts, even if others have used that up, or else noEpoch.
	dueEpoch     int64
	toldFinished bool // It has been warned that an earlier run finished the stream.
}

// An iteratorID has the numbers that the client chose.
type iteratorID struct {
	member         *Member
	reader, number uint64
}

// An iterator reads one epoch. It is open from its first take until that epoch ends or the client drops it.
type iterator struct {
	id     iteratorID
	reader *reader
	epoch  int64
	taken  int64 // It may be too low if others took from the same lane.
	// latecomer says that it started alone in an epoch that had been read from. If it finds nothing left there,
	// it moves on to the next epoch, and does not end.
	latecomer bool
}

func (it *iterator) countTaken(count int64) {
	it.taken += count
	it.reader.lastEpoch, it.reader.dueEpoch = it.epoch, noEpoch
}

func (s *stream) connectionOf(m *Member) *connection {
	c := s.connections[m]
	if c == nil {
		if s.connections == nil {
			s.connections, s.iterators = map[*Member]*connection{}, map[iteratorID]*iterator{}
		}
		c = &connection{readers: map[uint64]*reader{}}
		s.connections[m] = c
		s.visitOf(m)
	}
	return c
}

func (s *stream) forget(m *Member) {
	delete(s.connections, m)
	maps.DeleteFunc(s.iterators, func(id iteratorID, _ *iterator) bool { return id.member == m })
}

func (c *connection) readerOf(id uint64) *reader {
	r := c.readers[id]
	if r == nil {
		// Clients never say that a reader has gone. Forgetting a live one loses no element: at worst it skips an
		// empty epoch.
		if len(c.readers) >= perConnectionLimit {
			clear(c.readers)
		}
		r = &reader{lastEpoch: noEpoch, dueEpoch: noEpoch}
		c.readers[id] = r
	}
	return r
}

// openIterator returns the iterator that a take belongs to, which it starts if need be.
func (s *stream) openIterator(id iteratorID, take wire.Next) *iterator {
	if it := s.iterators[id]; it != nil {
		return it
	}
	c := s.connectionOf(id.member)
	it := &iterator{id: id, reader: c.readerOf(id.reader), epoch: take.Epoch}
	switch {
	case take.KnowsEpoch:
	case it.reader.dueEpoch != noEpoch && !take.SkipEmptyEpochs:
		it.epoch = it.reader.dueEpoch
	default:
		it.epoch = s.readEpoch
		it.latecomer = s.takenFromEpoch > 0 && !s.hasCompany(it)
	}
	s.iterators[id] = it
	c.openIterators++
	s.noteSharing(it)
	return it
}

// hasCompany reports whether a new iterator shares its epoch with another open one, so that they must end together.
func (s *stream) hasCompany(it *iterator) bool {
	for _, other := range s.iterators {
		switch {
		case other.epoch != it.epoch || other.latecomer && other.taken == 0:
			// The other is in a different epoch, or may yet move to one.
		case other.reader == it.reader:
			// If the other has taken all of the epoch so far, the reader has merely abandoned it for the new one.
			if other.taken < s.takenFromEpoch {
				return true
			}
		case it.reader.lastEpoch != it.epoch: // This reader has not had its turn in the epoch yet.
			return true
		}
	}
	return false
}

func (s *stream) noteSharing(it *iterator) {
	for _, other := range s.iterators {
		if other.epoch == it.epoch && other.reader != it.reader {
			other.reader.sharing, it.reader.sharing = true, true
		}
	}
}

func (s *stream) closeIterator(it *iterator) {
	if s.iterators[it.id] == it {
		delete(s.iterators, it.id)
		s.connections[it.id.member].openIterators--
	}
}

// reachEndOfEpoch is called when a take finds its epoch over and empty. It reports whether the
// iterator has ended. If not, it has moved on to the next epoch.
func (s *stream) reachEndOfEpoch(it *iterator, skipEmpty bool) (ended bool) {
	s.moveReadEpoch(it.epoch + 1)
	if it.taken == 0 && (it.latecomer || skipEmpty) {
		it.epoch, it.latecomer = s.readEpoch, false
		s.noteSharing(it)
		return false
	}
	if it.reader.sharing && it.reader.lastEpoch <= it.epoch {
		it.reader.dueEpoch = it.epoch + 1
	}
	s.closeIterator(it)
	return true
}

func (s *stream) moveReadEpoch(epoch int64) {
	if epoch > s.readEpoch {
		s.readEpoch, s.takenFromEpoch = epoch, 0
	}
}

func (s *stream) leave(id iteratorID) {
	if it := s.iterators[id]; it != nil {
		s.closeIterator(it)
	}
}
