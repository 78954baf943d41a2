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
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

const (
	// Alignment divides every offset.
	Alignment = 64

	maxSpan     = 8 << 40 // Leaves a client room to map several stores, twice each.
	maxCapacity = maxSpan / 2
)

// An Arena is a sparse file far larger than the capacity, so that fragmentation costs
// addresses and not memory.
//
// A free byte is warm if it still has a page under it, and cold if it may be a hole. The first
// touch of a page is about twenty times slower than a copy into it, so warm bytes go out first.
// They are punched when they would take resident memory past the budget, and when nobody allocates.
//
// A range that is being backed or punched is in neither set, so no system call runs under mu.
type Arena struct {
	file   *file
	budget int64

	// Whoever punches or collapses pages reads paging, and Lock writes it. It comes before mu.
	paging sync.RWMutex

	mu        sync.Mutex
	free      extentSet
	warm      extentSet     // A subset of free.
	locks     map[int64]int // By piece. Such a piece has all its pages, so its free bytes are warm.
	allocated int64
	backing   int  // Calls of Allocate whose back function has not returned.
	active    bool // Whether there was an Allocate since the last CoolIfIdle.
}

// New makes an arena for capacity live bytes: a memfd, or an unnamed file in directory.
// With reserved set, a memfd uses the system's reserved huge pages if there are enough.
func New(capacity int64, directory string, reserved bool) (*Arena, error) {
	if capacity <= 0 || capacity > maxCapacity {
		return nil, fmt.Errorf("the capacity must be from 1 byte to %s, not %d", bytesize.Format(maxCapacity), capacity)
	}
	// The worst fragmentation grows with the logarithm of the largest size; 32 times covers it.
	span := min(roundUp(32*capacity+1<<30, shm.HugePage), maxSpan)
	f, err := createFile(directory, reserved && reservedBytes() > capacity, capacity, span)
	if err != nil {
		return nil, err
	}
	a := &Arena{file: f, budget: capacity + capacity/16 + 4*shm.HugePage, free: newExtentSet(), warm: newExtentSet(), locks: map[int64]int{}}
	a.free.add(extent{0, int64(len(a.Bytes()))})
	return a, nil
}

// FD is the descriptor that clients map.
func (a *Arena) FD() int { return a.file.fd }

// Bytes is the whole file.
func (a *Arena) Bytes() []byte { return a.file.mapping.Bytes }

// OnReservedPages reports whether the file is on hugetlbfs.
func (a *Arena) OnReservedPages() bool { return a.file.pageSize == shm.HugePage }

// Close leaves the contents alone, so that clients' views stay readable.
func (a *Arena) Close() error { return a.file.close() }

// Allocate reserves size bytes without a system call.
//
// If back is not nil, some of them are cold, and the caller must call it once before anyone
// touches them. It is slow. If it fails, the range is already free again.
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
		return 0, nil, status.Errorf(status.ResourceExhausted, "the store has no free address range of %s", bytesize.Format(size))
	}
	wanted := extent{fit.start, fit.start + size}
	taken := wanted
	// Finish the huge page, unless a burst of small objects would each take one.
	if a.backing == 0 || size >= shm.HugePage {
		taken = wanted.outward(shm.HugePage).intersect(fit)
	}
	cold := a.take(taken)
	a.backing++
	return wanted.start, func() error { return a.back(wanted, taken, cold) }, nil
}

// Free returns a range that Allocate gave.
func (a *Arena) Free(offset, size int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.give(extent{offset, offset + roundUp(size, Alignment)})
}

// CheckRoom reports whether the system could back size bytes once freeing bytes are freed.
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

// Resident is how many bytes have pages under them, in use or not.
func (a *Arena) Resident() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.allocated + a.warm.bytes
}

// Warm gives pages to size free bytes now.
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

// back backs the cold parts of taken, and frees what lies beyond wanted.
func (a *Arena) back(wanted, taken extent, cold []extent) (err error) {
	a.paging.RLock()
	defer a.paging.RUnlock()
	a.coolTo(a.budget)
	err = a.backUnlocked(cold...)
	surplus := extent{wanted.end, taken.end}
	if err != nil {
		// Warm bytes and the surplus may be what fills the file system.
		a.coolTo(0)
		a.discard(surplus)
		surplus = extent{}
		if err = a.backUnlocked(wanted); err != nil {
			a.discard(wanted)
		}
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			err = a.file.errNoRoom(wanted.size(), errno)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.give(surplus)
	a.backing--
	return err
}

// backUnlocked leaves out the locked pieces, whose pages a collapse would replace.
func (a *Arena) backUnlocked(ranges ...extent) error {
	for _, e := range ranges {
		a.mu.Lock()
		_, unlocked := a.splitByLocks(e)
		a.mu.Unlock()
		for _, part := range unlocked {
			if err := a.file.back(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// discard frees a taken range, and punches what is not locked.
func (a *Arena) discard(e extent) {
	a.mu.Lock()
	locked, unlocked := a.splitByLocks(e)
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

// coolTo punches warm bytes, from the top, until at most limit bytes are resident or the rest are locked.
func (a *Arena) coolTo(limit int64) {
	for {
		hole, ok := a.takeExcess(limit)
		if !ok {
			return
		}
		a.discard(hole)
	}
}

func (a *Arena) takeExcess(limit int64) (hole extent, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	excess := a.allocated + a.warm.bytes - limit
	if excess <= 0 {
		return hole, false
	}
	a.warm.byStart.Descend(func(e extent) bool {
		if _, unlocked := a.splitByLocks(e); len(unlocked) > 0 {
			hole, ok = unlocked[len(unlocked)-1], true
		}
		return !ok
	})
	if !ok {
		return hole, false
	}
	hole.start = max(hole.start, roundDown(hole.end-excess, shm.HugePage))
	// A page shared with a cold neighbour was kept when that was punched.
	hole = hole.outward(a.file.pageSize).intersect(a.free.floor(hole.start))
	a.take(hole)
	return hole, true
}
