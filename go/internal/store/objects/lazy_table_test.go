package objects

import (
	"bytes"
	"slices"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A lazyTable does its background work and its slices in any order, and as late as the test likes. It checks every
// object that it reads against what was put.
type lazyTable struct {
	*Table
	t          *rapid.T
	session    *Session
	pending    []func()
	stored     map[wire.ID][]byte
	unanswered int
	number     byte // Each put has other contents than the one before.
}

func newLazyTable(t *rapid.T, capacity int64, memory Memory) *lazyTable {
	l := &lazyTable{t: t, stored: map[wire.ID][]byte{}}
	l.Table = NewTable(capacity, memory, func(work func() error, then func(error)) { l.Later(func() { then(work()) }) })
	l.Later = func(f func()) { l.pending = append(l.pending, f) }
	l.session = l.NewSession(1)
	return l
}

func (l *lazyTable) run(job int) {
	f := l.pending[job]
	l.pending = slices.Delete(l.pending, job, job+1)
	f()
}

func (l *lazyTable) settle() {
	for len(l.pending) > 0 {
		l.run(0)
	}
	check.Equal(l.t, l.unanswered, 0)
}

func (l *lazyTable) put(id wire.ID, size int, pin bool) {
	l.number = l.number%255 + 1
	contents := bytes.Repeat([]byte{l.number}, size)
	fill := func(ref wire.Ref, err error) {
		if err != nil {
			l.unanswered--
			return
		}
		l.session.Fill(ref, contents, nil, func() {
			l.unanswered--
			l.stored[id] = contents
			check.OK(l.t, l.session.Seal(Seal{Handle: ref.Handle, Pin: pin}))
			l.session.Release(ref.Handle, 1)
		})
	}
	l.unanswered++
	if ref, ready, err := l.session.Create(Request{ID: id, DataSize: int64(size)}, fill); ready || err != nil {
		fill(ref, err)
	}
}

func (l *lazyTable) get(id wire.ID, mustFind bool) {
	l.unanswered++
	wait := check.Must(l.session.Await([]wire.ID{id}, func(results []wire.Result) {
		l.unanswered--
		if r := results[0]; r.Presence == wire.Found {
			check.Equal(l.t, bytes.Equal(l.memory.Bytes()[r.Offset:][:r.DataSize], l.stored[id]), true)
			l.session.Release(r.Handle, 1)
		} else if mustFind || r.Presence == wire.Damaged {
			l.t.Fatalf("object %s is %d", id, r.Presence)
		}
	}))
	if wait != nil {
		wait.End()
	}
}

// actions returns the steps for rapid's Repeat, but for puts. A step of work runs up to mostJobs jobs.
func (l *lazyTable) actions(anyID func() wire.ID, mostJobs int) map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"get": func(*rapid.T) { l.get(anyID(), false) },
		"delete": func(t *rapid.T) {
			if id := anyID(); l.Contains(id) {
				check.Equal(t, l.Delete(id), Deleted)
				delete(l.stored, id)
			}
		},
		"work": func(t *rapid.T) {
			for jobs := rapid.IntRange(1, mostJobs).Draw(t, "jobs"); jobs > 0 && len(l.pending) > 0; jobs-- {
				l.run(rapid.IntRange(0, len(l.pending)-1).Draw(t, "job"))
			}
		},
		"": func(t *rapid.T) { check.Equal(t, l.used <= l.capacity, true) },
	}
}
