package objects

import "errors"

// An applicant is an object that waits for memory, because making room takes the disk or more than one slice. It is a
// new draft, or a spilled object that someone wants. Until it has its memory, it is marked as spilled and preparing.
type applicant struct {
	*object
	policy Eviction
	// admitted gets the results of giveMemory, or else the reason for a refusal.
	admitted func(prepare func() error, err error)

	isStarted bool  // It has had a turn at the head of the line.
	surplus   int64 // Its policy evicts this many more bytes, even once it fits.
}

var errUnwanted = errors.New("no one wants the object any more")

// admitsAtOnce reports whether a new draft can have its memory now. It may start the saving that the draft needs.
func (t *Table) admitsAtOnce(o *object, policy Eviction) bool {
	toEvict := t.toEvict(o.Size(), policy)
	if toEvict > t.lru.bytes && t.isCache {
		t.disk.failure = nil // The disk may have got better.
		t.prepareEviction(toEvict - t.lru.bytes)
	}
	return t.lacking(o, t.Room()) <= 0 && !t.evictsSlowly(toEvict)
}

// lacking returns how many more bytes must be saved before o can be admitted, given this much room.
func (t *Table) lacking(o *object, room int64) int64 {
	if !t.records.has(objectCost-objectCost*t.lru.count) && t.unsaved.count+t.disk.savingCount > 0 {
		return jobBytes
	}
	return max(o.Size()-room, t.overdraft(o))
}

// overdraft keeps every accepted object readable, even once the disk is full. Then the objects with no place on the
// disk cannot leave memory, so they must leave room for the largest of the others. It returns how far the new draft o
// would break that rule.
func (t *Table) overdraft(o *object) int64 {
	d := &t.disk
	if t.isCache || o.unnamed || len(d.copies) == 0 || d.copies[o].stage != reserved {
		return 0
	}
	onlyInMemory := t.used - t.unnamedBytes + d.spilledBytes - d.securedBytes
	return onlyInMemory + o.Size() + d.largest - t.capacity
}

func (t *Table) apply(a applicant) {
	a.spilled, a.preparing = true, true
	t.promised += a.Size()
	t.applicants = append(t.applicants, &a)
	t.admitLater()
}

func (t *Table) admitLater() {
	if !t.admissionIsDue {
		t.admissionIsDue = true
		t.Later(func() {
			t.admissionIsDue = false
			t.admit()
		})
	}
}

// admit gives memory to the applicants in order, until one has to wait.
func (t *Table) admit() {
	for len(t.applicants) > 0 {
		a := t.applicants[0]
		wait, err := t.makeRoomFor(a)
		if wait {
			return
		}
		t.applicants[0], t.applicants = nil, t.applicants[1:]
		t.promised -= a.Size()
		t.OnRoom()
		var prepare func() error
		if err == nil {
			prepare, err = t.giveMemory(a.object)
		}
		a.admitted(prepare, err)
	}
	t.spillAhead()
}

// makeRoomFor takes the next steps for the first applicant. It returns whether that has to wait, or else why it must be
// refused, if it must. Whatever it waits for calls admit again.
func (t *Table) makeRoomFor(a *applicant) (wait bool, _ error) {
	d := &t.disk
	if saved, has := d.copies[a.object]; has && saved.stage == reserved {
		return true, nil // Its range is being claimed.
	}
	if a.state == removed || a.state == sealed && t.waiters[a.id] == nil {
		return false, errUnwanted
	}
	if a.state == sealed && t.loads >= mostLoads {
		return true, nil
	}
	if err := t.checkRoom(a.Size(), EvictEnough, nil); err != nil {
		return false, err
	}
	if !a.isStarted {
		a.isStarted, a.surplus, d.failure = true, t.toEvict(a.Size(), a.policy), nil
	}
	if wait, err := t.saveFor(a.object); wait || err != nil {
		return wait, err
	}
	a.surplus -= t.evictSlice(max(a.surplus, t.toEvict(a.Size(), EvictEnough)))
	if wait = (a.surplus > 0 || a.Size() > t.capacity-t.used) && t.lru.oldest != nil; wait {
		t.admitLater()
	}
	return wait, nil
}

// saveFor has the disk take what must leave memory for o. Its results are those of makeRoomFor.
func (t *Table) saveFor(o *object) (wait bool, _ error) {
	d := &t.disk
	unfinished := t.prepareEviction(t.lacking(o, t.roomByEviction()))
	switch {
	case t.lacking(o, t.roomByEviction()) <= 0:
		return false, nil
	case d.jobs > 0:
		return true, nil
	case unfinished:
		t.admitLater()
		return true, nil
	case d.failure == nil:
		// All else is saved, so the object itself needs a place on the disk.
		if t.claimRange(o); d.jobs > 0 {
			return true, nil
		}
	}
	return false, t.errCannotSave()
}

// giveMemory finds o a range, for which there must be room. prepare is that of Memory.Allocate.
func (t *Table) giveMemory(o *object) (prepare func() error, err error) {
	if o.Offset, prepare, err = t.memory.Allocate(o.Size()); err == nil {
		t.countMemory(o, 1)
		t.Record(0)
	}
	return prepare, err
}

// countMemory records that o has got its memory, with a change of 1, or has lost it, with -1.
func (t *Table) countMemory(o *object, change int64) {
	t.used += change * o.Size()
	t.records.used += change * objectCost
	if o.unnamed {
		t.unnamedBytes += change * o.Size()
	}
	if change < 0 {
		t.OnRoom()
	}
}
