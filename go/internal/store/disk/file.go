// Package disk is the file to which a store spills objects. The file has no name, so it goes with the process.
package disk

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/arena"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
)

const (
	// A range of this size or more goes back to the file system when it is freed. Smaller ones are only reused.
	leastPunched = 64 << 10
	// Such a range has whole blocks, since only those can go back.
	block = 4 << 10
	// The disk starts on each part of this size while the next is being copied.
	writeStep = 4 << 20
)

// A File is safe for concurrent use. Only Claim, Write, Sync and Read wait for the disk.
type File struct {
	file      *os.File
	directory string
	limit     int64
	unusable  error // If it is set, there is no file.

	mu       sync.Mutex
	ranges   *arena.Ranges
	used     int64
	toPunch  []span
	punching sync.Mutex // It is held while holes are being punched.
	puncher  sync.WaitGroup

	syncing     sync.Mutex
	failures    atomic.Int64
	lastFailure error
}

type span struct{ offset, size int64 }

// Open makes a file in a directory, which it creates if need be. The file may hold limit bytes, or any number if
// that is 0. Open fails if the directory cannot be written.
func Open(directory string, limit int64) (*File, error) {
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, err
	}
	file, err := createUnnamed(directory)
	if err != nil {
		return nil, err
	}
	return &File{file: file, directory: directory, limit: limit, ranges: arena.NewRanges()}, nil
}

// Close frees the file. No other call may be running.
func (f *File) Close() error {
	if f.unusable != nil {
		return nil
	}
	f.puncher.Wait()
	return f.file.Close()
}

// Reserve returns the offset of a range for size bytes. It fails if that would pass the limit.
func (f *File) Reserve(size int64) (int64, error) {
	if f.unusable != nil {
		return 0, f.unusable
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.limit != 0 && size > f.limit-f.used {
		return 0, fmt.Errorf("the spill directory %s has %s of its limit of %s",
			f.directory, bytesize.Format(f.used), bytesize.Format(f.limit))
	}
	f.used += size
	if size < leastPunched {
		return f.ranges.Take(size), nil
	}
	size = wholeBlocks(size)
	offset := f.ranges.Take(size)
	if offset%block == 0 {
		return offset, nil
	}
	f.ranges.Give(offset, size)
	offset = f.ranges.Take(size + block)
	aligned := wholeBlocks(offset)
	f.ranges.Give(offset, aligned-offset)
	f.ranges.Give(aligned+size, offset+block-aligned)
	return aligned, nil
}

func wholeBlocks(size int64) int64 { return (size + block - 1) / block * block }

// Claim has the file system set aside the blocks of a reserved range, if it can do that. It fails if the disk is full.
func (f *File) Claim(offset, size int64) error {
	f.punchAll()
	if err := unix.Fallocate(f.fd(), 0, offset, max(size, 1)); !errors.Is(err, unix.EOPNOTSUPP) {
		return f.explain("write to", err)
	}
	return nil
}

// Free gives back a range that Reserve has returned.
func (f *File) Free(offset, size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.used -= size; size < leastPunched {
		f.ranges.Give(offset, size)
	} else if f.toPunch = append(f.toPunch, span{offset, wholeBlocks(size)}); len(f.toPunch) == 1 {
		f.puncher.Go(f.punchAll)
	}
}

func (f *File) punchAll() {
	f.punching.Lock()
	defer f.punching.Unlock()
	f.mu.Lock()
	spans := f.toPunch
	f.toPunch = nil
	f.mu.Unlock()
	for _, s := range spans {
		// A file system that cannot punch holes keeps the blocks, which later writes reuse.
		_ = unix.Fallocate(f.fd(), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, s.offset, s.size)
		f.mu.Lock()
		f.ranges.Give(s.offset, s.size)
		f.mu.Unlock()
	}
}

func (f *File) fd() int { return int(f.file.Fd()) }

// Write writes bytes to a reserved range. They are safe only once Sync has succeeded.
func (f *File) Write(offset int64, bytes []byte) error {
	f.punchAll() // A full disk must first get back what has been freed.
	for len(bytes) > 0 {
		count, err := f.file.WriteAt(bytes[:min(len(bytes), writeStep)], offset)
		if err != nil {
			return f.explain("write to", err)
		}
		if count >= leastPunched {
			_ = unix.SyncFileRange(f.fd(), offset, int64(count), unix.SYNC_FILE_RANGE_WRITE) // It is only a hint.
		}
		offset, bytes = offset+int64(count), bytes[count:]
	}
	return nil
}

// Mark returns what Sync needs to know about the time before some writes.
func (f *File) Mark() int64 { return f.failures.Load() }

// Sync waits until the disk has what was written, and fails if it has lost any write since the Mark.
func (f *File) Sync(since int64) error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	if err := unix.Fdatasync(f.fd()); err != nil {
		f.failures.Add(1)
		f.lastFailure = err
	}
	// Linux reports a failed write only once, perhaps to another caller.
	if f.failures.Load() != since {
		return f.explain("write to", f.lastFailure)
	}
	return nil
}

// Read fills bytes from a range that was written.
func (f *File) Read(offset int64, bytes []byte) error {
	_, err := f.file.ReadAt(bytes, offset)
	return f.explain("read from", err)
}

// Uncache drops a range from the page cache, where it would be a second copy in memory.
func (f *File) Uncache(offset, size int64) {
	if size >= leastPunched {
		_ = unix.Fadvise(f.fd(), offset, size, unix.FADV_DONTNEED) // It is only a hint.
	}
}

func (f *File) explain(action string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, hasPath := errors.AsType[*os.PathError](err); hasPath {
		err = pathErr.Err // The file's name is gone, and would only confuse.
	}
	return fmt.Errorf("cannot %s the spill directory %s: %w", action, f.directory, err)
}
