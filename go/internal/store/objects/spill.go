package objects

import (
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// With a disk, an object is saved there in the background while it stays in memory and readable. Only a saved object
// can be evicted, so eviction never waits, and a write that fails loses nothing. This file saves objects, and
// admission.go finds memory for those that have to wait.

const (
	// A job saves objects until it has this many bytes or objects, so that small ones share a wait for the disk.
	jobBytes, jobObjects = 16 << 20, 1024
	mostJobs             = 3 // One can copy while the others wait for the disk.
)

// A Disk keeps objects' bytes. disk.File implements it, and documents the methods.
type Disk interface {
	Reserve(size int64) (offset int64, err error)
	Free(offset, size int64)
	Write(offset int64, bytes []byte) error
	Mark() int64
	Sync(since int64) error
	Read(offset int64, bytes []byte) error
	Uncache(offset, size int64)
}

// spilling is what a table with a disk knows of it.
type spilling struct {
	Disk
	digestOf func(data, metadata []byte) Digest
	copies   map[*object]diskCopy
	unsaved  lru // It has the objects that could be evicted once they are saved.

	onlyOnDisk, onlyOnDiskBytes int64
	largest                     int64 // No copy is larger than this.

	jobs        int
	savingBytes int64
	failure     error // It is why the last attempt to save failed. Nothing is saved until it is cleared.

	admission
}

type diskCopy struct {
	offset   int64
	checksum Digest
}

// SpillTo makes eviction move objects to a disk, pinned ones too, from where a get brings them back. digestOf computes
// an object's digest on any goroutine. The table needs Later.
func (t *Table) SpillTo(disk Disk, digestOf func(data, metadata []byte) Digest) {
	t.disk = &spilling{Disk: disk, digestOf: digestOf, copies: map[*object]diskCopy{}}
}

func (t *Table) isUnsaved(o *object) bool {
	if t.disk == nil || o.state != sealed {
		return false
	}
	_, saved := t.disk.copies[o]
	return !saved
}

// Spillable returns how much Room could grow by the saving of objects.
func (t *Table) Spillable() int64 {
	if t.disk == nil || t.disk.failure != nil {
		return 0
	}
	return t.disk.unsaved.bytes + t.disk.savingBytes
}

// SpillFor starts to save objects, if there is a disk, until Room will be at least size. OnRoom then follows.
func (t *Table) SpillFor(size int64) {
	d := t.disk
	for d != nil && d.failure == nil && d.jobs < mostJobs && d.unsaved.oldest != nil && t.Room()+d.savingBytes < size {
		t.startJob(size - t.Room() - d.savingBytes)
	}
}

// spillAhead keeps some room ready once objects have had to leave, so that the disk works while clients do.
func (t *Table) spillAhead() {
	if d := t.disk; d != nil && d.onlyOnDisk > 0 {
		if least := d.largest + t.capacity/4; t.Room()+d.savingBytes < least {
			t.SpillFor(least + min(jobBytes, t.capacity/8))
		}
	}
}

// A saving is one object of a job. The job's goroutine uses only its bytes, and writes only its checksum.
type saving struct {
	*object
	diskCopy
	bytes    []byte
	dataSize int64
}

func (t *Table) startJob(wanted int64) {
	d := t.disk
	var job []saving
	for size := int64(0); size < min(wanted, jobBytes) && len(job) < jobObjects && d.unsaved.oldest != nil; {
		o := d.unsaved.oldest
		offset, err := d.Reserve(o.Size())
		if err != nil {
			d.failure = err
			break
		}
		o.preparing = true
		t.restoreInvariants(o)
		job, size = append(job, saving{o, diskCopy{offset: offset}, t.bytes(o), o.DataSize}), size+o.Size()
		d.savingBytes, d.largest = d.savingBytes+o.Size(), max(d.largest, o.Size())
	}
	if len(job) > 0 {
		d.jobs++
		t.background(func() error { return d.save(job) }, func(err error) { t.finishSaving(job, err) })
	}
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

func (t *Table) finishSaving(job []saving, err error) {
	d := t.disk
	if d.jobs--; err != nil {
		d.failure = err
		t.OnRoom() // Whoever counts on Spillable must look again.
	}
	for _, s := range job {
		if s.preparing, d.savingBytes = false, d.savingBytes-s.Size(); err != nil {
			d.Free(s.offset, s.Size())
		} else if d.copies[s.object] = s.diskCopy; !s.hasDigest {
			s.digest, s.hasDigest = s.checksum, true
		}
		t.restoreInvariants(s.object)
	}
	t.admit()
}

// leaveMemory evicts a saved object.
func (t *Table) leaveMemory(o *object) {
	t.free(o)
	o.spilled = true
	t.disk.countOnlyOnDisk(o, 1)
}

func (d *spilling) countOnlyOnDisk(o *object, change int64) {
	d.onlyOnDisk, d.onlyOnDiskBytes = d.onlyOnDisk+change, d.onlyOnDiskBytes+change*o.Size()
}

// forget frees the copy of a removed object, if it has one.
func (d *spilling) forget(o *object) {
	saved, found := d.copies[o]
	if !found {
		return
	}
	if o.spilled {
		d.countOnlyOnDisk(o, -1)
	}
	d.Free(saved.offset, o.Size())
	if delete(d.copies, o); len(d.copies) == 0 && d.jobs == 0 {
		d.largest = 0
	}
	d.failure = nil
}

func (d *spilling) errCannotSave() error {
	return status.Errorf(status.ResourceExhausted, "store full: %v", d.failure)
}
