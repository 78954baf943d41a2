package objects

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// testMemory counts bytes, and lets a test decide when and how the preparation of an object's memory ends.
type testMemory struct {
	allocated int64
	cold      bool
	backErr   error
	roomErr   error
	finish    func()
}

func (m *testMemory) Allocate(size int64) (int64, func() error, error) {
	m.allocated += size
	if !m.cold {
		return 0, nil, nil
	}
	return 0, func() error {
		if m.backErr != nil {
			m.allocated -= size
		}
		return m.backErr
	}, nil
}

func (m *testMemory) Bytes() []byte              { return make([]byte, 100) }
func (m *testMemory) Free(_, size int64)         { m.allocated -= size }
func (m *testMemory) CheckRoom(_, _ int64) error { return m.roomErr }

func newTable(capacity int64) (*Table, *testMemory) {
	m := &testMemory{}
	return NewTable(capacity, m, func(work func() error, then func(error)) { m.finish = func() { then(work()) } }), m
}

func put(t check.T, s *Session, id wire.ID, size int64) {
	ref, _, err := s.Create(Request{ID: id, DataSize: size}, nil)
	check.OK(t, err)
	check.OK(t, s.Seal(Seal{Handle: ref.Handle}))
	s.Release(ref.Handle, 1)
}

// A modelObject restates the rules as plainly as possible.
type modelObject struct {
	id                                   wire.ID
	handle                               wire.Handle
	size                                 int64
	named, sealed, pinned, pendingDelete bool
	writer                               int
	holds                                [3]uint64
	idleSince                            int
}

func (o *modelObject) held() bool      { return o.holds != [3]uint64{} }
func (o *modelObject) evictable() bool { return o.sealed && !o.pinned && !o.held() }

type model struct {
	objects []*modelObject
	clock   int
}

func (m *model) named(id wire.ID) *modelObject {
	if i := slices.IndexFunc(m.objects, func(o *modelObject) bool { return o.named && o.id == id }); i >= 0 {
		return m.objects[i]
	}
	return nil
}

func (m *model) sum(include func(*modelObject) bool) (bytes int64) {
	for _, o := range m.objects {
		if include(o) {
			bytes += o.size
		}
	}
	return bytes
}

func (m *model) used() int64 { return m.sum(func(*modelObject) bool { return true }) }

func (m *model) release(o *modelObject, session int) {
	if o.holds[session]--; o.holds[session] == 0 && !o.sealed && o.writer == session {
		o.named = false
	}
}

// settle drops the objects that should be gone, and marks those that cannot be evicted as just used.
func (m *model) settle() {
	m.clock++
	m.objects = slices.DeleteFunc(m.objects, func(o *modelObject) bool {
		return !o.held() && (o.pendingDelete || !o.named)
	})
	for _, o := range m.objects {
		if !o.evictable() {
			o.idleSince = m.clock
		}
	}
}

func (m *model) evictOldest() {
	var oldest *modelObject
	for _, o := range m.objects {
		if o.evictable() && (oldest == nil || o.idleSince < oldest.idleSince) {
			oldest = o
		}
	}
	oldest.pendingDelete = true
	m.settle()
}

func TestAgreesWithAModel(t *testing.T) {
	const capacity = 100
	check.Property(t, func(t *rapid.T) {
		table, memory := newTable(capacity)
		sessions := [3]*Session{table.NewSession(0), table.NewSession(1), table.NewSession(2)}
		var m model
		anySession := func() int { return rapid.IntRange(0, 2).Draw(t, "session") }
		anyID := func() wire.ID { return wire.ID{rapid.ByteRange(0, 7).Draw(t, "id")} }
		anyHold := func() (*modelObject, int) {
			held := slices.DeleteFunc(slices.Clone(m.objects), func(o *modelObject) bool { return !o.held() })
			if len(held) == 0 {
				t.Skip("no holds")
			}
			o := rapid.SampledFrom(held).Draw(t, "object")
			return o, slices.IndexFunc(o.holds[:], func(count uint64) bool { return count > 0 })
		}
		create := func() (*modelObject, int) {
			s, id, size := anySession(), anyID(), rapid.Int64Range(0, 60).Draw(t, "size")
			ref, _, err := sessions[s].Create(Request{ID: id, DataSize: size - size/4, MetadataSize: size / 4}, nil)
			switch {
			case m.named(id) != nil:
				check.Fails(t, err, wire.AlreadyExists)
			case m.used()-m.sum((*modelObject).evictable)+size > capacity:
				check.Fails(t, err, wire.ResourceExhausted)
			default:
				check.OK(t, err)
				for m.used()+size > capacity {
					m.evictOldest()
				}
				o := &modelObject{id: id, handle: ref.Handle, size: size, named: true, writer: s}
				o.holds[s] = 1
				m.objects = append(m.objects, o)
				m.settle()
				return o, s
			}
			return nil, 0
		}
		seal := func(o *modelObject, s int, pin bool) {
			allowed := o.named && !o.sealed && o.writer == s
			check.Equal(t, sessions[s].Seal(Seal{Handle: o.handle, Pin: pin}) == nil, allowed)
			if allowed {
				o.sealed, o.pinned = true, pin
			}
		}
		release := func(o *modelObject, s int) {
			sessions[s].Release(o.handle, 1)
			m.release(o, s)
		}
		t.Repeat(map[string]func(*rapid.T){
			"create": func(*rapid.T) { create() },
			"put": func(*rapid.T) {
				if o, s := create(); o != nil {
					seal(o, s, false)
					release(o, s)
				}
			},
			"seal": func(t *rapid.T) {
				o, s := anyHold()
				seal(o, s, rapid.Bool().Draw(t, "pin"))
			},
			"abort": func(t *rapid.T) {
				o, s := anyHold()
				allowed := o.named && !o.sealed && o.writer == s
				check.Equal(t, sessions[s].Abort(o.handle) == nil, allowed)
				o.named = o.named && !allowed
			},
			"release": func(*rapid.T) { release(anyHold()) },
			"adopt": func(t *rapid.T) {
				o, parent := anyHold()
				child := anySession()
				check.OK(t, sessions[child].Adopt(sessions[parent].ID, []wire.Handle{o.handle}, func() {}))
				o.holds[child]++
			},
			"get": func(t *rapid.T) {
				s, id := anySession(), anyID()
				o := m.named(id)
				found := sessions[s].Get(id).Presence == wire.Found
				check.Equal(t, found, o != nil && o.sealed)
				if found {
					o.holds[s]++
				}
			},
			"delete": func(*rapid.T) {
				id := anyID()
				table.Delete(id)
				if o := m.named(id); o != nil {
					o.pendingDelete = true
				}
			},
			"pin": func(t *rapid.T) {
				id, pinned := anyID(), rapid.Bool().Draw(t, "pinned")
				o := m.named(id)
				check.Equal(t, table.Pin(id, pinned) == nil, o != nil && o.sealed)
				if o != nil && o.sealed {
					o.pinned = pinned
				}
			},
			"": func(t *rapid.T) {
				m.settle()
				check.Equal(t, memory.allocated, m.used())
				got, want := map[wire.ID][4]bool{}, map[wire.ID][4]bool{}
				for info := range table.All(func() {}) {
					got[info.ID] = [4]bool{info.Sealed, info.Pinned, info.PendingDelete, len(info.Holders) > 0}
				}
				for _, o := range m.objects {
					if o.named {
						want[o.id] = [4]bool{o.sealed, o.pinned, o.pendingDelete, o.held()}
					}
				}
				check.Equal(t, got, want)
			},
		})
		for _, s := range sessions {
			s.Close()
		}
		for info := range table.All(func() {}) {
			table.Delete(info.ID)
		}
		check.Equal(t, memory.allocated, 0)
	})
}

func TestWaitsEndWithTheLastSealOrSayWhatIsMissing(t *testing.T) {
	table, _ := newTable(10)
	reader, writer := table.NewSession(1), table.NewSession(2)
	a, b, evicted, unsealed := wire.ID{1}, wire.ID{2}, wire.ID{3}, wire.ID{4}
	var got []wire.Presence
	record := func(results []wire.Result) {
		for _, result := range results {
			got = append(got, result.Presence)
		}
	}
	put(t, writer, evicted, 10)
	_, err := reader.Await([]wire.ID{a, a, b}, record)
	check.OK(t, err)
	put(t, writer, a, 1)
	check.Equal(t, got, nil)
	put(t, writer, b, 1)
	check.Equal(t, got, []wire.Presence{wire.Found, wire.Found, wire.Found})

	got = nil
	wait, err := reader.Await([]wire.ID{a, evicted, unsealed, {9}}, record)
	check.OK(t, err)
	_, _, err = writer.Create(Request{ID: unsealed, DataSize: 1}, nil)
	check.OK(t, err)
	wait.End()
	check.Equal(t, got, []wire.Presence{wire.Found, wire.Evicted, wire.Unsealed, wire.Absent})

	got = nil
	wait, err = reader.Await([]wire.ID{a, evicted}, record)
	check.OK(t, err)
	check.Equal(t, wait, nil)
	check.Equal(t, got, []wire.Presence{wire.Found, wire.Evicted})

	_, err = reader.Await([]wire.ID{{9}}, func([]wire.Result) { t.Error("a closed session was answered") })
	check.OK(t, err)
	reader.Close()
	check.Equal(t, len(table.waiters), 0)
}

func TestMemoryThatIsBeingBackedIsNotFreed(t *testing.T) {
	table, memory := newTable(10)
	memory.cold = true
	s := table.NewSession(1)
	ref, ready, err := s.Create(Request{ID: wire.ID{1}, DataSize: 10}, func(wire.Ref, error) {
		t.Error("a closed session was answered")
	})
	check.OK(t, err)
	check.Equal(t, ready, false)
	check.Fails(t, s.Seal(Seal{Handle: ref.Handle}), wire.FailedPrecondition)
	s.Close()
	check.Equal(t, memory.allocated, 10)
	memory.finish()
	check.Equal(t, memory.allocated, 0)
}

func TestAFullDiskChangesNothing(t *testing.T) {
	full := errors.New("disk full")
	table, memory := newTable(10)
	s := table.NewSession(1)
	put(t, s, wire.ID{1}, 5)
	memory.cold, memory.backErr, memory.roomErr = true, full, full

	_, _, err := s.Create(Request{ID: wire.ID{2}, DataSize: 6}, nil)
	check.Fails(t, err, full)
	_, _, err = s.Create(Request{ID: wire.ID{2}, DataSize: 5}, func(_ wire.Ref, late error) { err = late })
	check.OK(t, err)
	memory.finish()
	check.Fails(t, err, full)

	check.Equal(t, len(slices.Collect(table.All(func() {}))), 1)
	check.Equal(t, []int64{table.used, memory.allocated}, []int64{5, 5})
}
