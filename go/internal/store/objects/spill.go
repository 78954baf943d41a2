package objects

import "fmt"

// An object is saved to the disk in the background, while it stays in memory and readable. It is evicted only after
// that, so eviction never waits, and a write that fails loses nothing. This file saves objects, admission.go finds
// memory for those that have to wait, and load.go brings spilled ones back.

const (
	// A job saves objects until it has this many bytes, so that small ones share a wait for the disk.
	jobBytes = 16 << 20
	mostJobs = 3 // One can copy while the others wait for the disk.
	// A spilled object's record is outside the budget for bookkeeping, so their number has a limit of its own.
	leastCopyLimit = 1 << 22
)

// A Disk keeps objects' bytes. disk.File implements it, and documents the methods.
type Disk interface {
	Reserve(size int64) (offset int64, err error)
	Claim(offset, size int64) error
	Free(offset, size int64)
	Write(offset int64, bytes []byte) error
	Mark() int64
	Sync(since int64) error
	Read(offset int64, bytes []byte) error
	Uncache(offset, size int64)
}

// spilling is what a table knows of its disk.
type spilling struct {
	Disk     // It is nil until SpillTo.
	digestOf func(data, metadata []byte) Digest
	copies   map[*object]diskCopy

	spilledCount, spilledBytes int64
	securedBytes               int64 // This is the size of the copies that are claimed or written.
	largest                    int64 // No copy is larger than this.
	freedBytes                 int64 // This is the size of the copies that have gone since the last Compact.

	jobs                     int
	savingCount, savingBytes int64
	afterJob                 []func()
	failure                  error // It is why the last attempt to save failed. Nothing is saved until it is cleared.
}

// A diskCopy is an object's range of the disk.
type diskCopy struct {
	offset   int64
	stage    copyStage
	checksum Digest
}

type copyStage uint8

const (
	reserved copyStage = iota // The range is within the disk's limit.
	claimed                   // The file system has promised its blocks.
	written
)

// SpillTo gives the table a disk. Without one, the table is a cache that drops whatever it evicts. With isCache, it
// still drops the objects that have been read, and those that the disk cannot take. Otherwise it loses nothing, and
// even pinned objects spill. digestOf computes an object's digest on any goroutine.
func (t *Table) SpillTo(disk Disk, digestOf func(data, metadata []byte) Digest, isCache bool) {
	t.disk, t.isCache = spilling{Disk: disk, digestOf: digestOf, copies: map[*object]diskCopy{}}, isCache
}

func (t *Table) isSaved(o *object) bool { return t.disk.copies[o].stage == written }

// Spillable returns how much Room could grow by the saving of objects.
func (t *Table) Spillable() int64 {
	if t.disk.failure != nil && !t.isCache {
		return 0
	}
	return t.unsaved.bytes + t.disk.savingBytes
}

// SpillFor starts to save objects until Room will be at least size. OnRoom then follows.
func (t *Table) SpillFor(size int64) { t.prepareEviction(size + t.promised - t.roomByEviction()) }

// spillAhead keeps some room ready once objects have had to leave, so that the disk works while clients do.
func (t *Table) spillAhead() {
	least := t.disk.largest + t.capacity/4
	most := least + min(jobBytes, t.capacity/8)
	if t.isCache { // What is ready may be dropped in any order, so it is no more than Plasma evicts at once.
		least, most = t.capacity/8, t.capacity/5
	}
	if t.disk.spilledCount > 0 && t.Room()+t.disk.savingBytes < least {
		t.SpillFor(most)
	}
}

// prepareEviction gets size more bytes ready for the LRU list, oldest first. It counts those that are being saved
// already. It returns true if it stopped only because its slice was over.
func (t *Table) prepareEviction(size int64) (unfinished bool) {
	d := &t.disk
	size -= d.savingBytes
	var job []saving
	var jobSize int64
	for steps := 0; size > 0 && t.unsaved.oldest != nil && d.jobs < mostJobs; steps++ {
		o := t.unsaved.oldest
		if unfinished = steps == SliceSize; unfinished {
			break
		}
		saves := !t.isDisposable(o) && t.reserve(o)
		if !saves && !t.isCache && !t.isDisposable(o) {
			break
		}
		if saves {
			job, jobSize = append(job, t.beginSaving(o)), jobSize+o.Size()
		} else {
			t.list(o, lruList)
		}
		if size -= o.Size(); jobSize >= jobBytes {
			t.startJob(job)
			job, jobSize = nil, 0
		}
	}
	t.startJob(job)
	return unfinished
}

// giveUpSaving lets a cache drop its oldest size bytes of unsaved objects, or a slice of them.
func (t *Table) giveUpSaving(size int64) {
	for steps := 0; size > 0 && t.unsaved.oldest != nil && steps < SliceSize; steps++ {
		size -= t.unsaved.oldest.Size()
		t.list(t.unsaved.oldest, lruList)
	}
}

// reserve reports whether o has a range of the disk, which it takes if need be.
func (t *Table) reserve(o *object) bool {
	d := &t.disk
	if _, has := d.copies[o]; has || d.failure != nil {
		return d.failure == nil
	}
	if most := max(leastCopyLimit, t.capacity/objectCost); int64(len(d.copies)) >= most {
		d.failure = fmt.Errorf("it has spilled %d objects, which is the most for its capacity", most)
		return false
	}
	var offset int64
	if offset, d.failure = d.Reserve(o.Size()); d.failure == nil {
		d.copies[o], d.largest = diskCopy{offset: offset}, max(d.largest, o.Size())
	}
	return d.failure == nil
}

// A saving is one object of a job. The job's goroutine uses only its bytes, and writes only its checksum.
type saving struct {
	*object
	diskCopy
	bytes    []byte
	dataSize int64
}

func (t *Table) beginSaving(o *object) saving {
	d := &t.disk
	o.preparing = true
	t.restoreInvariants(o)
	d.savingCount, d.savingBytes = d.savingCount+1, d.savingBytes+o.Size()
	return saving{o, d.copies[o], t.bytes(o), o.DataSize}
}

func (t *Table) startJob(job []saving) {
	if len(job) == 0 {
		return
	}
	d := &t.disk
	d.jobs++
	t.background(func() error { return d.save(job) }, func(err error) {
		for _, s := range job {
			s.preparing, d.savingCount, d.savingBytes = false, d.savingCount-1, d.savingBytes-s.Size()
			if d.advance(s.object, written, s.checksum, err); err == nil && !s.hasDigest() {
				s.digest = s.checksum
			}
			t.restoreInvariants(s.object)
		}
		t.finishJob()
	})
}

func (d *spilling) save(job []saving) error {
	mark := d.Mark()
	for i, s := range job {
		if err := d.Write(s.offset, s.bytes); err != nil {
			return err
		}
		job[i].checksum = d.digestOf(s.bytes[:s.dataSize], s.bytes[s.dataSize:])
	}
	err := d.Sync(mark)
	for _, s := range job {
		d.Uncache(s.offset, int64(len(s.bytes)))
	}
	return err
}

// claimRange makes sure, before a draft is accepted, that the disk will take it.
func (t *Table) claimRange(o *object) {
	if !t.reserve(o) {
		return
	}
	d, offset, size := &t.disk, t.disk.copies[o].offset, o.Size()
	d.jobs++
	t.background(func() error { return d.Claim(offset, size) }, func(err error) {
		d.advance(o, claimed, Digest{}, err)
		t.finishJob()
	})
}

// advance records how a step of saving o has ended.
func (d *spilling) advance(o *object, stage copyStage, checksum Digest, err error) {
	if err != nil {
		d.forget(o)
		d.failure = err
		return
	}
	saved := d.copies[o]
	if saved.stage == reserved {
		d.securedBytes += o.Size()
	}
	d.copies[o] = diskCopy{saved.offset, stage, checksum}
}

func (t *Table) finishJob() {
	d := &t.disk
	d.jobs--
	t.OnRoom() // After a failure, whoever counts on Spillable must look again.
	t.Record(0)
	t.admit()
	waiting := d.afterJob
	d.afterJob = nil
	for _, proceed := range waiting {
		proceed()
	}
}

func (d *spilling) countSpilled(o *object, change int64) {
	d.spilledCount, d.spilledBytes = d.spilledCount+change, d.spilledBytes+change*o.Size()
}

// forget frees the object's range of the disk, if it has one.
func (d *spilling) forget(o *object) {
	saved, found := d.copies[o]
	if !found {
		return
	}
	if saved.stage != reserved {
		d.securedBytes -= o.Size()
	}
	if saved.stage == written && o.spilled {
		d.countSpilled(o, -1)
	}
	d.Free(saved.offset, o.Size())
	if delete(d.copies, o); len(d.copies) == 0 {
		d.largest = 0
	}
	d.freedBytes, d.failure = d.freedBytes+o.Size(), nil
}

func (t *Table) errCannotSave() error {
	return t.errFull("%v. Nothing is lost. Delete the objects that are no longer needed, "+
		"or start the store with more room (--memory, --spill, --spill-limit) or as a cache (--evict)", t.disk.failure)
}
