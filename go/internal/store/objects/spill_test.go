package objects

import (
	"bytes"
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
		var pending []func()
		table := NewTable(200, memory, func(work func() error, then func(error)) {
			pending = append(pending, func() { then(work()) })
		})
		table.Later = func(f func()) { pending = append(pending, f) }
		table.SpillTo(disk, func(data, _ []byte) Digest {
			sum := sha256.Sum256(data)
			return Digest(sum[:8])
		})
		session, stored, unanswered := table.NewSession(1), map[wire.ID][]byte{}, 0
		anyID := func() wire.ID { return wire.ID{rapid.ByteRange(0, 15).Draw(t, "id")} }
		run := func(i int) {
			f := pending[i]
			pending = slices.Delete(pending, i, i+1)
			f()
		}
		get := func(id wire.ID, mustFind bool) {
			unanswered++
			wait := check.Must(session.Await([]wire.ID{id}, func(results []wire.Result) {
				unanswered--
				if r := results[0]; r.Presence == wire.Found {
					check.Equal(t, memory.bytes[r.Offset:][:r.DataSize], stored[id])
					session.Release(r.Handle, 1)
				} else if mustFind || r.Presence == wire.Damaged {
					t.Fatalf("object %s is %d", id, r.Presence)
				}
			}))
			if wait != nil {
				wait.End()
			}
		}
		var number byte
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				number = number%255 + 1
				id, contents := anyID(), bytes.Repeat([]byte{number}, rapid.IntRange(1, 64).Draw(t, "size"))
				fill := func(ref wire.Ref, err error) {
					if unanswered--; err == nil {
						copy(memory.bytes[ref.Offset:], contents)
						stored[id] = contents
						check.OK(t, session.Seal(Seal{Handle: ref.Handle, Pin: len(contents)%2 == 0}))
						session.Release(ref.Handle, 1)
					}
				}
				unanswered++
				ref, ready, err := session.Create(Request{ID: id, DataSize: int64(len(contents))}, fill)
				if ready || err != nil {
					fill(ref, err)
				}
			},
			"get": func(*rapid.T) { get(anyID(), false) },
			"delete": func(*rapid.T) {
				if id := anyID(); table.Contains(id) {
					check.Equal(t, table.Delete(id), Deleted)
					delete(stored, id)
				}
			},
			"break or mend": func(*rapid.T) { disk.broken = !disk.broken },
			"work": func(t *rapid.T) {
				if len(pending) > 0 {
					run(rapid.IntRange(0, len(pending)-1).Draw(t, "job"))
				}
			},
			"": func(t *rapid.T) { check.Equal(t, table.used <= table.capacity, true) },
		})
		settle := func() {
			for len(pending) > 0 {
				run(0)
			}
			check.Equal(t, unanswered, 0)
		}
		disk.broken = false
		settle()
		for id := range stored {
			get(id, true)
			settle()
			table.Delete(id)
		}
		settle()
		check.Equal(t, []int64{table.used, table.records.used, table.disk.onlyOnDiskBytes}, []int64{0, 0, 0})
		check.Equal(t, len(memory.taken)+len(disk.taken), 0)
	})
}
