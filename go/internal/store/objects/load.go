package objects

import (
	"fmt"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// mostLoads is how many objects are read from the disk at once.
const mostLoads = 4

// HasSpilled reports whether any object is spilled.
func (t *Table) HasSpilled() bool { return t.disk.spilledCount > 0 }

// AnySpilled reports whether any of these objects is spilled. To get such an object takes Await, and room in the store.
func (t *Table) AnySpilled(ids []wire.ID) bool {
	return t.HasSpilled() && slices.ContainsFunc(ids, func(id wire.ID) bool {
		o := t.sealed(id)
		return o != nil && o.spilled
	})
}

// awaitLoading has the entry's wait stay until its object is back in memory, if it is spilled.
func (t *Table) awaitLoading(entry *waiter) {
	o := t.sealed(entry.id)
	if o == nil {
		return
	}
	entry.loading = true
	entry.wait.loading++
	if !o.preparing {
		t.apply(applicant{object: o, admitted: func(prepare func() error, err error) {
			if err != nil {
				t.finishLoading(o, wire.NoRoom)
			} else {
				t.load(o, prepare)
			}
		}})
	}
}

// load reads a spilled object into the memory that it has been given. prepare is that of Memory.Allocate.
func (t *Table) load(o *object, prepare func() error) {
	d, id := &t.disk, o.id
	saved, bytes, dataSize := d.copies[o], t.bytes(o), o.DataSize
	hasPages := false
	read := func() error {
		if prepare != nil {
			if err := prepare(); err != nil {
				return err
			}
		}
		hasPages = true
		defer d.Uncache(saved.offset, int64(len(bytes)))
		if err := d.Read(saved.offset, bytes); err != nil {
			return err
		}
		if d.digestOf(bytes[:dataSize], bytes[dataSize:]) != saved.checksum {
			return fmt.Errorf("object %s is damaged in the spill directory", id)
		}
		return nil
	}
	t.loads++
	t.background(read, func(err error) {
		t.loads--
		switch {
		case err == nil:
			o.spilled = false
			d.countSpilled(o, -1)
			t.finishLoading(o, wire.Found)
		case hasPages:
			t.free(o)
			t.finishLoading(o, wire.Damaged)
		default:
			t.countMemory(o, -1) // Memory has already freed the range.
			t.finishLoading(o, wire.NoRoom)
		}
		t.admit()
	})
}

// finishLoading tells the waits for an object how its loading went. If it was deleted meanwhile, they wait on.
func (t *Table) finishLoading(o *object, outcome wire.Presence) {
	var entries []*waiter
	for entry := t.waiters[o.id]; entry != nil; entry = entry.next {
		entries = append(entries, entry)
	}
	o.preparing = false
	isThere := o.state == sealed
	t.restoreInvariants(o)
	if !isThere && t.sealed(o.id) != nil {
		return // Its successor has the waits.
	}
	// All take their holds before any is answered, because an answer may lead to an eviction.
	waits := make([]*Wait, len(entries))
	for i, entry := range entries {
		w := entry.wait
		if waits[i] = w; !isThere {
			entry.stopLoading()
		} else if t.unlinkWaiter(entry); outcome != wire.Found {
			w.results[entry.index].Presence = outcome
		} else if !w.session.closed {
			w.results[entry.index] = w.session.Get(o.id)
		}
	}
	for _, w := range waits {
		w.endIfDue()
	}
}

func (entry *waiter) stopLoading() {
	if entry.loading {
		entry.loading = false
		entry.wait.loading--
	}
}
