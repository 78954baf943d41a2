package objects

import (
	"crypto/sha256"
	"errors"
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
}

func newSlots() *slots {
	return &slots{bytes: make([]byte, 1<<16), slotSize: 64, taken: map[int64]bool{}}
}

func (s *slots) Reserve(int64) (offset int64, _ error) {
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
	if size > 0 {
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
func (*slots) Mark() int64                { return 0 }
func (*slots) Sync(int64) error           { return nil }
func (*slots) Uncache(_, _ int64)         {}

// The disk's work is done in any order, and as late as the test likes.
func TestSpillingLosesNothingWhateverTheDiskDoes(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		memory, disk := newSlots(), newSlots()
		table := newLazyTable(t, 200, memory)
		table.SpillTo(disk, func(data, _ []byte) Digest {
			sum := sha256.Sum256(data)
			return Digest(sum[:8])
		})
		anyID := func() wire.ID { return wire.ID{rapid.ByteRange(0, 15).Draw(t, "id")} }
		actions := table.actions(anyID, 1)
		actions["put"] = func(t *rapid.T) {
			size := rapid.IntRange(1, 64).Draw(t, "size")
			table.put(anyID(), size, size%2 == 0)
		}
		actions["break or mend"] = func(*rapid.T) { disk.broken = !disk.broken }
		t.Repeat(actions)
		disk.broken = false
		table.settle()
		for id := range table.stored {
			table.get(id, true)
			table.settle()
			table.Delete(id)
		}
		table.settle()
		check.Equal(t, []int64{table.used, table.records.used, table.disk.onlyOnDiskBytes}, []int64{0, 0, 0})
		check.Equal(t, len(memory.taken)+len(disk.taken), 0)
	})
}
