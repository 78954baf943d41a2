package objects

import (
	"crypto/sha256"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// slots is a Memory and a Disk, with one slot for each range. It spoils what is freed.
type slots struct {
	bytes    []byte
	taken    map[int64]bool
	slotSize int64
	broken   bool
	// With a limit other than 0, Reserve fails once used would pass it.
	used, limit int64
}

func newSlots() *slots {
	return &slots{bytes: make([]byte, 1<<16), slotSize: 64, taken: map[int64]bool{}}
}

func (s *slots) Reserve(size int64) (offset int64, _ error) {
	if s.limit != 0 && s.used+size > s.limit {
		return 0, errors.New("the disk is full")
	}
	s.used += size
	for s.taken[offset] {
		offset += s.slotSize
	}
	s.taken[offset] = true
	return offset, nil
}

func (s *slots) Allocate(size int64) (int64, func() error, error) {
	return check.Must(s.Reserve(size)), nil, nil
}

func (s *slots) Free(offset, size int64) {
	if s.used -= size; size > 0 {
		delete(s.taken, offset)
		clear(s.bytes[offset:][:size])
	}
}

func (s *slots) Write(offset int64, bytes []byte) error {
	if s.broken {
		return errors.New("the disk is broken")
	}
	copy(s.bytes[offset:], bytes)
	return nil
}

func (s *slots) Read(offset int64, bytes []byte) error {
	copy(bytes, s.bytes[offset:])
	return nil
}

func (s *slots) Bytes() []byte            { return s.bytes }
func (*slots) CheckRoom(_, _ int64) error { return nil }
func (*slots) Claim(_, _ int64) error     { return nil }
func (*slots) Mark() int64                { return 0 }
func (*slots) Sync(int64) error           { return nil }
func (*slots) Uncache(_, _ int64)         {}

func spillingTable(t *rapid.T, capacity int64, isCache bool) (table *lazyTable, memory, disk *slots) {
	memory, disk = newSlots(), newSlots()
	table = newLazyTable(t, capacity, memory)
	table.SpillTo(disk, func(data, _ []byte) Digest {
		sum := sha256.Sum256(data)
		return Digest(sum[:8])
	}, isCache)
	return table, memory, disk
}

func (l *lazyTable) actionsWithPuts() map[string]func(*rapid.T) {
	anyID := func() wire.ID { return wire.ID{rapid.ByteRange(0, 15).Draw(l.t, "id")} }
	actions := l.actions(anyID, 3)
	actions["put"] = func(t *rapid.T) {
		size := rapid.IntRange(1, 64).Draw(t, "size")
		l.put(anyID(), size, size%2 == 0)
	}
	actions["evict"] = func(t *rapid.T) {
		l.unanswered++
		l.Evict(rapid.Int64Range(0, 100).Draw(t, "bytes"), func(int64) { l.unanswered-- })
	}
	return actions
}

func (l *lazyTable) checkEmptyAfterDeletes(memory, disk *slots) {
	for id := range l.stored {
		l.Delete(id)
	}
	l.settle()
	counts := []int64{l.used, l.promised, l.records.used, l.disk.spilledBytes, l.disk.securedBytes, disk.used}
	check.Equal(l.t, counts, make([]int64, len(counts)))
	check.Equal(l.t, len(memory.taken)+len(disk.taken), 0)
}

// The disk's work is done in any order, and as late as the test likes.
func TestSpillingLosesNothingWhateverTheDiskDoes(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		table, memory, disk := spillingTable(t, 200, false)
		actions := table.actionsWithPuts()
		actions["break or mend"] = func(*rapid.T) { disk.broken = !disk.broken }
		t.Repeat(actions)
		disk.broken = false
		table.settle()
		for id := range table.stored {
			table.get(id, true)
			table.settle()
		}
		table.checkEmptyAfterDeletes(memory, disk)
	})
}

func TestWhatWasAcceptedCanBeReadThoughTheDiskIsFull(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		table, memory, disk := spillingTable(t, rapid.Int64Range(64, 150).Draw(t, "capacity"), false)
		disk.limit = rapid.Int64Range(1, 200).Draw(t, "limit")
		actions := table.actionsWithPuts()
		actions["read all"] = func(*rapid.T) {
			table.settle()
			for number := range byte(16) {
				table.get(wire.ID{number}, table.stored[wire.ID{number}] != nil)
				table.settle()
			}
		}
		t.Repeat(actions)
		actions["read all"](t)
		table.checkEmptyAfterDeletes(memory, disk)
	})
}

func TestACacheDropsOnlyWhatWasReadAndLeastRecentlyUsed(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		const size, fitting = 50, 4
		table, memory, disk := spillingTable(t, size*fitting, true)
		var recent []wire.ID // The newest is last.
		wasRead := map[wire.ID]bool{}
		for range 40 {
			id := wire.ID{rapid.ByteRange(0, 9).Draw(t, "id")}
			if wasRead[id] = table.Contains(id); wasRead[id] {
				table.get(id, true)
			} else {
				table.put(id, size, false)
			}
			table.settle()
			recent = append(slices.DeleteFunc(recent, func(other wire.ID) bool { return other == id }), id)
			for age, other := range recent {
				if isKept := !wasRead[other] || age >= len(recent)-fitting; isKept {
					check.Equal(t, table.Contains(other), true)
				} else if !table.Contains(other) {
					check.Equal(t, table.whyMissing(other), wire.Evicted)
				}
			}
		}
		table.checkEmptyAfterDeletes(memory, disk)
	})
}

func TestACacheRefusesNothingWhateverTheDiskDoes(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		table, memory, disk := spillingTable(t, 100, true)
		disk.limit = rapid.Int64Range(1, 200).Draw(t, "limit")
		for number := range byte(20) {
			disk.broken = rapid.Bool().Draw(t, "broken")
			table.put(wire.ID{number}, rapid.IntRange(1, 64).Draw(t, "size"), false)
			table.settle()
			check.Equal(t, table.Contains(wire.ID{number}), true)
		}
		table.checkEmptyAfterDeletes(memory, disk)
	})
}

func TestObjectsSpillWhenTheirRecordsUseUpTheBudget(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		table, memory, disk := spillingTable(t, 1000, rapid.Bool().Draw(t, "cache"))
		table.records.limit = 5 * objectCost
		for number := range byte(30) {
			table.put(wire.ID{number}, 1, false)
			table.settle()
			check.Equal(t, table.records.has(0), true)
		}
		check.Equal(t, table.Len(), 30)
		table.checkEmptyAfterDeletes(memory, disk)
	})
}
