package arena

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/memlimit"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A file is the sparse file under an arena, and the server's mapping of it.
type file struct {
	handle    *os.File
	fd        int
	directory string // Empty for a memfd.
	pageSize  int64
	punchMode uint32 // Tests set one that the kernel refuses.
	mapping   *shm.Mapping
	inMemory  bool         // Whether its pages count against the limits on memory.
	unchecked atomic.Int64 // Bytes backed since the limits on memory were last checked.
}

// reservedBytes returns how much of the system's pool of reserved huge pages is free.
func reservedBytes() int64 {
	count := func(name string) int64 {
		text, _ := os.ReadFile("/sys/kernel/mm/hugepages/hugepages-2048kB/" + name)
		pages, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		return pages
	}
	return (count("free_hugepages") - count("resv_hugepages")) * shm.HugePage
}

func createFile(directory string, reserved bool, capacity, size int64) (*file, error) {
	handle, err := openUnnamed(directory, reserved)
	if err != nil {
		return nil, fmt.Errorf("create the store's memory file: %w", err)
	}
	f := &file{handle: handle, fd: int(handle.Fd()), directory: directory, pageSize: int64(os.Getpagesize())}
	f.punchMode = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	if size, err = f.fitHugetlbfs(capacity, size); err == nil {
		err = f.prepare(size)
	}
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return f, nil
}

// fitHugetlbfs returns the size to give the file. On hugetlbfs that is at most the free pool of huge
// pages, because a Plasma client reserves all that it maps. It also sets inMemory and pageSize.
func (f *file) fitHugetlbfs(capacity, size int64) (int64, error) {
	var fs unix.Statfs_t
	err := unix.Fstatfs(f.fd, &fs)
	if f.inMemory = fs.Type == unix.TMPFS_MAGIC; err != nil || fs.Type != unix.HUGETLBFS_MAGIC {
		return size, err
	}
	if f.pageSize = fs.Bsize; f.pageSize != shm.HugePage {
		return 0, fmt.Errorf("%s has pages of %s, and only those of 2 MiB are supported",
			f.directory, bytesize.Format(f.pageSize))
	}
	pool := reservedBytes()
	if pool < capacity {
		return 0, fmt.Errorf("%s has %s of free huge pages, less than the capacity of %s: raise vm.nr_hugepages",
			f.directory, bytesize.Format(pool), bytesize.Format(capacity))
	}
	return min(size, pool), nil
}

func openUnnamed(directory string, reserved bool) (*os.File, error) {
	if directory == "" {
		flags := 0
		if reserved {
			flags = unix.MFD_HUGETLB | unix.MFD_HUGE_2MB
		}
		fd, err := shm.NewMemfd("tfplasma", flags)
		if err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(fd), "memfd"), nil
	}
	handle, err := os.CreateTemp(directory, "tfplasma-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(handle.Name()); err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return handle, nil
}

func (f *file) prepare(size int64) (err error) {
	if err := f.handle.Truncate(size); err != nil {
		return fmt.Errorf("make a sparse file of %s: %w", bytesize.Format(size), err)
	}
	if f.directory == "" {
		if err := shm.FreezeSize(f.fd); err != nil {
			return fmt.Errorf("seal the store's memory file: %w", err)
		}
	} else if err := f.punch(extent{0, f.pageSize}); err != nil {
		return fmt.Errorf("the file system of %s cannot punch holes: %w", f.directory, err)
	}
	f.mapping, err = shm.Map(f.fd, size, unix.PROT_READ|unix.PROT_WRITE)
	return err
}

func (f *file) fallocate(mode uint32, e extent) error {
	for {
		if err := unix.Fallocate(f.fd, mode, e.start, e.size()); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// back gives e pages, so that touching it cannot raise SIGBUS. It never changes contents.
func (f *file) back(e extent) error {
	// Work one huge page at a time, because a signal undoes a whole fallocate, and each call locks the file.
	for start := e.start; start < e.end; start = roundDown(start, shm.HugePage) + shm.HugePage {
		step := extent{start, min(e.end, roundDown(start, shm.HugePage)+shm.HugePage)}
		if err := f.backStep(step, e.end-start, start == e.start); err != nil {
			return err
		}
	}
	return nil
}

// backStep backs step, which lies within one huge page. It is part of a range that has left bytes to
// go, counting its own, and first says whether it begins that range.
func (f *file) backStep(step extent, left int64, first bool) error {
	// The limits on memory are checked only every few MiB, which memlimit's reserve covers. Later steps
	// are checked less often, because the whole range was checked at its first.
	interval := int64(shm.HugePage)
	if !first {
		interval *= 4
	}
	if f.unchecked.Add(step.size()) >= interval {
		if err := f.checkMemory(left); err != nil {
			return err
		}
		f.unchecked.Store(0)
	}
	if step.size() == shm.HugePage {
		f.tryHugePage(step)
	}
	return f.fallocate(0, step)
}

func (f *file) checkMemory(size int64) error {
	if !f.inMemory {
		return nil
	}
	return memlimit.Check(size)
}

// tryHugePage makes e one huge page if it can, even where transparent huge pages are off for shared
// memory. MADV_COLLAPSE needs one small page to start from, and Linux 6.1.
func (f *file) tryHugePage(e extent) {
	if f.fallocate(0, extent{e.start, e.start + f.pageSize}) == nil {
		_ = unix.Madvise(f.mapping.Bytes[e.start:e.end], unix.MADV_COLLAPSE)
	}
}

// punch gives the whole pages inside e back to the system.
func (f *file) punch(e extent) error {
	if e = e.inward(f.pageSize); e.size() <= 0 {
		return nil
	}
	return f.fallocate(f.punchMode, e)
}

// room returns the free bytes of the file system, if it has a size.
func (f *file) room() (bytes int64, limited bool) {
	var fs unix.Statfs_t
	if f.directory == "" || unix.Fstatfs(f.fd, &fs) != nil || fs.Blocks == 0 {
		return 0, false
	}
	return int64(fs.Bavail) * fs.Bsize, true
}

func (f *file) errNoRoom(size int64, cause error) error {
	if room, limited := f.room(); limited {
		return wire.Errorf(wire.ResourceExhausted, "need %s in %s, which has %s free: %w",
			bytesize.Format(size), f.directory, bytesize.Format(room), cause)
	}
	return wire.Errorf(wire.ResourceExhausted, "the system cannot supply %s of memory: %w",
		bytesize.Format(size), cause)
}

func (f *file) close() error { return errors.Join(f.mapping.Close(), f.handle.Close()) }
