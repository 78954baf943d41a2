package objects

import (
	"errors"
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// mostLoads is how many objects are read from the disk at once.
const mostLoads = 4

// admission is the objects that wait for memory in a table with a disk: new drafts, and spilled objects that someone
// wants. Each is marked as spilled and preparing until it gets its memory.
type admission struct {
	applicants []applicant
	loads      int
	scheduled  bool
}

type applicant struct {
	*object
	onReady func(error) // It is nil unless the object is a draft.
}

// roomToCreate is the Room that a create of size bytes waits for. What it leaves over lets any spilled object come
// back, even after the disk has filled up.
func (t *Table) roomToCreate(size int64) int64 { return size + t.disk.largest }

// mustApply reports whether a create has to wait until objects are saved.
func (t *Table) mustApply(size int64) bool {
	if t.disk == nil || size > t.capacity {
		return false
	}
	t.reportShortage(size)
	unsaved := t.disk.unsaved.bytes + t.disk.savingBytes
	return t.Room() < t.roomToCreate(size) && unsaved > 0 && size <= t.Room()+unsaved
}

func (t *Table) apply(o *object, onReady func(error)) {
	d := t.disk
	o.spilled, o.preparing = true, true
	d.applicants = append(d.applicants, applicant{o, onReady})
	d.failure = nil // The disk may have got better.
	t.admitLater()
}

func (t *Table) admitLater() {
	if d := t.disk; !d.scheduled {
		d.scheduled = true
		t.Later(func() {
			d.scheduled = false
			t.admit()
		})
	}
}

// admit gives memory to the applicants in order, until one has to wait for the disk.
func (t *Table) admit() {
	d := t.disk
	for len(d.applicants) > 0 {
		a := d.applicants[0]
		wait, err := t.consider(a)
		if wait {
			return
		}
		d.applicants[0], d.applicants = applicant{}, d.applicants[1:]
		var prepare func() error
		if err == nil {
			prepare, err = t.giveMemory(a.object)
		}
		if a.onReady != nil {
			t.admitDraft(a, prepare, err)
		} else {
			t.admitSpilled(a.object, prepare, err)
		}
	}
	t.spillAhead()
}

var errUnwanted = errors.New("no one wants the object any more")

// consider returns whether an applicant has to wait, or else why it must be refused, if it must.
func (t *Table) consider(a applicant) (wait bool, _ error) {
	d, needed := t.disk, a.Size()
	switch {
	case a.state == removed || a.onReady == nil && t.waiters[a.id] == nil:
		return false, errUnwanted
	case a.onReady != nil:
		needed = t.roomToCreate(needed)
	case d.loads >= mostLoads:
		return true, nil
	}
	if t.reportShortage(a.Size()); t.Room() >= needed {
		if wait = t.evictsSlowly(t.toEvict(a.Size(), EvictEnough)); wait {
			for range SliceSize {
				t.evict(t.lru.oldest)
			}
			t.admitLater()
		}
		return wait, nil
	}
	if a.Size() <= t.Room()+t.Spillable() {
		t.SpillFor(needed)
	}
	if d.jobs == 0 && d.failure != nil {
		return false, d.errCannotSave()
	}
	return d.jobs > 0, nil
}

// giveMemory finds an applicant a range. prepare is that of Memory.Allocate.
func (t *Table) giveMemory(o *object) (prepare func() error, err error) {
	if err := t.makeRoom(o.Size(), 0, EvictEnough, nil); err != nil {
		return nil, err
	}
	if o.Offset, prepare, err = t.memory.Allocate(o.Size()); err == nil {
		t.used += o.Size()
		t.Record(objectCost)
	}
	return prepare, err
}

func (t *Table) admitDraft(a applicant, prepare func() error, err error) {
	if a.spilled = false; err != nil { // The draft must count as one whose pages could not be had.
		t.used, t.records.used = t.used+a.Size(), t.records.used+objectCost
	}
	if prepare != nil {
		t.background(prepare, a.onReady)
	} else {
		a.onReady(err)
	}
}

func (t *Table) admitSpilled(o *object, prepare func() error, err error) {
	if err != nil {
		t.finishLoading(o, wire.NoRoom)
		return
	}
	d, id := t.disk, o.id
	saved, bytes, dataSize := d.copies[o], t.memory.Bytes()[o.Offset:][:o.Size()], o.DataSize
	hasPages := false
	load := func() error {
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
	d.loads++
	t.background(load, func(err error) {
		d.loads--
		switch {
		case err == nil:
			o.spilled = false
			d.countOnlyOnDisk(o, -1)
			t.finishLoading(o, wire.Found)
		case hasPages:
			t.free(o)
			t.finishLoading(o, wire.Damaged)
		default:
			t.failToLoad(o)
		}
		t.admit()
	})
}

// failToLoad follows a failure to get an object's pages, after which Memory has already freed its range.
func (t *Table) failToLoad(o *object) {
	t.used, t.records.used = t.used-o.Size(), t.records.used-objectCost
	t.finishLoading(o, wire.NoRoom)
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

// awaitLoading has the entry's wait stay until its object is back in memory, if it is spilled.
func (t *Table) awaitLoading(entry *waiter) {
	if o := t.sealed(entry.id); o != nil {
		entry.loading = true
		entry.wait.loading++
		switch {
		case o.preparing:
		case t.disk != nil:
			t.apply(o, nil)
		default:
			t.restoreSlowly(o)
		}
	}
}

func (entry *waiter) stopLoading() {
	if entry.loading {
		entry.loading = false
		entry.wait.loading--
	}
}
