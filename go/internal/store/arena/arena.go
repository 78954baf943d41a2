// Package arena hands out 64-byte-aligned ranges of one shared file.
// It knows nothing of objects or clients, and is safe for concurrent use.
package arena

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	// Alignment is the number of bytes that every allocated offset is a multiple of.
	Alignment = 64

	// maxSpan limits the file's size, so that a client has the addresses to map several stores twice each.
	maxSpan     = 8 << 40
	maxCapacity = maxSpan / 2
)

// An Arena is a sparse file far larger than the capacity, so that fragmentation costs
// addresses and not memory.
//
// A free byte is "warm" if it still has a page of memory under it, and "cold" if it may be a hole in
// the file. To "back" a range is to give it pages, and to "punch" it is to return them to the system.
// The first touch of a page is about twenty times slower than a copy into it, so warm bytes are handed
// out first. They are punched when resident memory would pass the budget, and when the arena is idle.
//
// A range counts as allocated while it is being backed or punched, so no system call runs under mu.
type Arena struct {
	// OnPunchFailure is called at most once, on any goroutine, when it turns out that pages cannot be returned.
	OnPunchFailure func(error)

	file   *file
	budget int64 // Warm bytes are punched to keep resident memory below this.

	// paging keeps pages in place while PageLock works. Hold it for reading to punch pages, or to merge
	// them into huge ones. Lock order: paging, cooling, mu.
	paging sync.RWMutex
	// cooling has holes punched one at a time. Two at once that shared a page would each leave it to the other.
	cooling sync.Mutex

	mu   sync.Mutex
	free extentSet
	warm extentSet // The free bytes that have pages.
	// pageLocks counts the page locks of each piece. Such a piece has all its pages, so its free bytes are warm.
	pageLocks          map[int64]int
	allocated          int64
	pendingAllocations int  // Ranges that were handed out but have no pages yet.
	active             bool // Whether Allocate was called since the last CoolIfIdle.
	cannotPunch        bool // Free bytes then stay warm, so that they are reused.
	gaps               gapWatch
}

// New makes an arena for capacity bytes in use at once. Its file is an unnamed one in directory, or a
// memfd if directory is empty. With reserved set, a memfd uses the system's reserved huge pages if there
// are enough. New fails if the capacity is out of range, or the file cannot be made and mapped.
func New(capacity int64, directory string, reserved bool) (*Arena, error) {
	if capacity <= 0 || capacity > maxCapacity {
		return nil, fmt.Errorf("the capacity must be from 1 byte to %s, not %d", bytesize.Format(maxCapacity), capacity)
	}
	span, err := spanFor(capacity)
	if err != nil {
		return nil, err
	}
	f, err := createFile(directory, reserved && reservedBytes() > capacity, capacity, span)
	if err != nil {
		return nil, err
	}
	a := &Arena{
		OnPunchFailure: func(error) {},
		file:           f,
		budget:         capacity + capacity/16 + 4*shm.HugePage,
		free:           newExtentSet(),
		warm:           newExtentSet(),
		pageLocks:      map[int64]int{},
	}
	a.free.add(extent{0, int64(len(a.Bytes()))})
	return a, nil
}

// FD returns the descriptor of the file, which clients map.
func (a *Arena) FD() int { return a.file.fd }

// Bytes returns the store's own mapping of the whole file.
func (a *Arena) Bytes() []byte { return a.file.mapping.Bytes }

// OnReservedPages reports whether the file is on hugetlbfs.
func (a *Arena) OnReservedPages() bool { return a.file.pageSize == shm.HugePage }

// Close unmaps and closes the file. It leaves the contents alone, so that clients' views stay readable.
func (a *Arena) Close() error { return a.file.close() }

// Allocate reserves size bytes and returns their offset, without a system call. It fails with
// ResourceExhausted if no free range is that long.
//
// If back is not nil, some of the bytes have no pages yet, and the caller must call it once before
// anyone touches them. It is slow. If it fails, the range is already free again.
func (a *Arena) Allocate(size int64) (offset int64, back func() error, err error) {
	if size == 0 {
		return 0, nil, nil
	}
	size = roundUp(size, Alignment)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.active = true

	if fit, ok := a.warm.bestFit(size); ok {
		a.take(extent{fit.start, fit.start + size})
		return fit.start, nil, nil
	}
	fit, ok := a.free.bestFit(size)
	if !ok {
		return 0, nil, wire.Errorf(wire.ResourceExhausted,
			"the store has no free address range of %s", bytesize.Format(size))
	}
	a.gaps.note(a.allocated, a.free.stranded)
	wanted := extent{fit.start, fit.start + size}
	taken := wanted
	// Back the rest of the huge page too. Skip that for a small object while other ranges are being
	// backed, or each of a burst of small objects would take a huge page of its own.
	if a.pendingAllocations == 0 || size >= shm.HugePage {
		taken = wanted.outward(shm.HugePage).intersect(fit)
	}
	cold := a.take(taken)
	a.pendingAllocations++
	return wanted.start, func() error { return a.back(wanted, taken, cold) }, nil
}

// Free takes back the range of size bytes that Allocate returned at offset.
func (a *Arena) Free(offset, size int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.give(extent{offset, offset + roundUp(size, Alignment)})
	a.gaps.note(a.allocated, a.free.stranded)
}

// CheckRoom returns a ResourceExhausted error if the system could not supply the pages for size bytes,
// even after the caller has freed another freeing bytes.
func (a *Arena) CheckRoom(size, freeing int64) error {
	a.mu.Lock()
	cold := size - a.warm.bytes - freeing
	a.mu.Unlock()
	if cold <= 0 {
		return nil
	}
	if room, limited := a.file.room(); limited && cold > room {
		return a.file.errNoRoom(size, unix.ENOSPC)
	}
	return a.file.checkMemory(cold)
}

// Resident returns how many bytes have pages under them, in use or not.
func (a *Arena) Resident() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.allocated + a.warm.bytes
}

// Warm gives pages to size free bytes now, so that later allocations are quick. It fails as Allocate does.
func (a *Arena) Warm(size int64) error {
	offset, back, err := a.Allocate(size)
	if err == nil && back != nil {
		err = back()
	}
	if err == nil {
		a.Free(offset, size)
	}
	return err
}

// CoolIfIdle gives all free memory back to the system if nothing was allocated since its last call.
func (a *Arena) CoolIfIdle() {
	a.mu.Lock()
	idle := !a.active
	a.active = false
	a.mu.Unlock()
	if idle {
		a.paging.RLock()
		defer a.paging.RUnlock()
		a.coolTo(0)
	}
}

// take removes e from the free bytes and returns its cold parts. The caller holds mu.
func (a *Arena) take(e extent) (cold []extent) {
	a.allocated += e.size()
	a.free.remove(e)
	return a.warm.remove(e)
}

// give frees e, which is warm. The caller holds mu.
func (a *Arena) give(e extent) {
	a.allocated -= e.size()
	a.free.add(e)
	a.warm.add(e)
}

// back gives pages to the cold parts of taken, and frees the part of taken that lies beyond wanted.
func (a *Arena) back(wanted, taken extent, cold []extent) (err error) {
	a.paging.RLock()
	defer a.paging.RUnlock()
	a.coolTo(a.budget)
	err = a.backExceptPageLocked(cold...)
	surplus := extent{wanted.end, taken.end}
	if err != nil {
		// Warm bytes and the surplus may be what fills the file system, so punch them and try again.
		a.coolTo(0)
		a.discard(surplus)
		surplus = extent{}
		if err = a.backExceptPageLocked(wanted); err != nil {
			a.discard(wanted)
		}
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			err = a.file.errNoRoom(wanted.size(), errno)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.give(surplus)
	a.pendingAllocations--
	return err
}

// backExceptPageLocked backs the ranges, except in page-locked pieces, where a new huge page would replace the
// pages that a GPU uses.
func (a *Arena) backExceptPageLocked(ranges ...extent) error {
	for _, e := range ranges {
		a.mu.Lock()
		_, unlocked := a.splitByPageLocks(e)
		a.mu.Unlock()
		for _, part := range unlocked {
			if err := a.file.back(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// discard frees a range that was taken, and punches the parts that are not page-locked.
func (a *Arena) discard(e extent) {
	a.mu.Lock()
	locked, unlocked := a.splitByPageLocks(e)
	for _, part := range locked {
		a.give(part)
	}
	a.mu.Unlock()
	for _, part := range unlocked {
		_ = a.file.punch(part) // On failure the pages stay, which wastes them but harms nothing.
		a.mu.Lock()
		a.allocated -= part.size()
		a.free.add(part)
		a.mu.Unlock()
	}
}

// coolTo punches warm bytes, highest offset first, until at most limit bytes are resident or the rest
// are page-locked.
func (a *Arena) coolTo(limit int64) {
	a.cooling.Lock()
	defer a.cooling.Unlock()
	for {
		hole, ok := a.takeExcess(limit)
		if !ok {
			return
		}
		a.cool(hole)
	}
}

// cool frees a range that takeExcess took, and punches it if the kernel allows that.
func (a *Arena) cool(hole extent) {
	err := a.file.punch(hole)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		a.allocated -= hole.size()
		a.free.add(hole)
		return
	}
	if a.give(hole); !a.cannotPunch {
		a.cannotPunch = true
		a.OnPunchFailure(err)
	}
}

// takeExcess takes the next range for coolTo to punch. It returns false if there is none.
func (a *Arena) takeExcess(limit int64) (hole extent, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	excess := a.allocated + a.warm.bytes - limit
	if excess <= 0 || a.cannotPunch {
		return hole, false
	}
	a.warm.byStart.Descend(func(e extent) bool {
		if _, unlocked := a.splitByPageLocks(e); len(unlocked) > 0 {
			hole, ok = unlocked[len(unlocked)-1], true
		}
		return !ok
	})
	if !ok {
		return hole, false
	}
	hole.start = max(hole.start, roundDown(hole.end-excess, shm.HugePage))
	// Only whole pages can be punched. Widen the hole over free bytes, to include a page that an earlier
	// punch had to keep because this range shared it.
	hole = hole.outward(a.file.pageSize).intersect(a.free.floor(hole.start))
	a.take(hole)
	return hole, true
}
