package link

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/tensor/memcopy"
	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	// A draft of up to this size is filled on the heap, because to copy it costs less than to map it.
	largestCopiedDraft = 128 << 10
	// This many retired mappings stay readable. A slice of an older one faults.
	retiredKept = 16
)

// A Guard gives a user's code the bytes of a draft, in such a way that no slice that the user keeps can change the
// object after Revoke.
type Guard struct {
	// Bytes is what the user fills.
	Bytes []byte

	link   *Link
	ref    wire.Ref
	window *window // It is nil if Bytes lies on the heap.
}

// Guard returns a guard whose Bytes has arbitrary contents. The caller must call Close.
func (l *Link) Guard(ref wire.Ref) *Guard {
	g := &Guard{link: l, ref: ref}
	if ref.DataSize > largestCopiedDraft {
		g.window, _ = l.memory.mapWindow(ref, unix.PROT_READ|unix.PROT_WRITE) // The heap will do if this fails.
	}
	if g.window != nil {
		g.Bytes = g.window.object[:ref.DataSize:ref.DataSize]
		g.window.populate()
		return g
	}
	const alignment = 64
	heap := make([]byte, ref.DataSize+alignment)
	g.Bytes = heap[-uintptr(unsafe.Pointer(&heap[0]))%alignment:][:ref.DataSize:ref.DataSize]
	return g
}

// Revoke makes sure that the store has what was written, and that later writes do not reach it.
func (g *Guard) Revoke() error {
	if g.window == nil {
		memcopy.Copy(g.link.Writable(g.ref), g.Bytes)
		return nil
	}
	return g.window.remap(unix.MAP_PRIVATE)
}

// Restore undoes Revoke, for a draft that could not be sealed.
func (g *Guard) Restore() error {
	if g.window == nil {
		return nil
	}
	return g.window.remap(unix.MAP_SHARED)
}

// Close ends the guard. Later writes do not reach the store, whether Revoke was called or not.
func (g *Guard) Close() {
	switch w := g.window; {
	case w == nil:
	case w.sharing == unix.MAP_PRIVATE || w.remap(unix.MAP_PRIVATE) == nil:
		w.memory.retire(w)
	default:
		w.unmap()
	}
}

// MapAlone returns an object's data and metadata in a read-only mapping of their own, which faults once unmap has
// been called. It fails if the mapping is refused.
func (l *Link) MapAlone(ref wire.Ref) (contents []byte, unmap func(), err error) {
	w, err := l.memory.mapWindow(ref, unix.PROT_READ)
	if err != nil {
		return nil, nil, err
	}
	return w.object, w.unmap, nil
}

// A window is a mapping of the huge pages in which one object lies.
type window struct {
	memory  *memory
	start   unsafe.Pointer
	offset  int64
	size    uintptr
	sharing int
	object  []byte
}

// Linux would give a new mapping the address of the last one that ended, where an old slice could reach it. So windows
// ask for addresses in turn from a range that nothing else uses, and an address comes again only after 8 TiB.
const windowsStart, windowsSize = 72 << 40, 8 << 40

var windowsUsed atomic.Uint64

func (m *memory) mapWindow(ref wire.Ref, protection int) (*window, error) {
	offset := ref.Offset / shm.HugePage * shm.HugePage
	size := uintptr((ref.Offset+max(ref.Size(), 1)+shm.HugePage-1)/shm.HugePage*shm.HugePage - offset)
	wanted := unsafe.Add(nil, windowsStart+(windowsUsed.Add(uint64(size))-uint64(size))%windowsSize)
	start, err := unix.MmapPtr(m.fd, offset, wanted, size, protection, unix.MAP_SHARED|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	object := unsafe.Slice((*byte)(start), size)[ref.Offset-offset:][:ref.Size():ref.Size()]
	return &window{m, start, offset, size, unix.MAP_SHARED, object}, nil
}

// populate maps the object's pages in one call. Small pages would otherwise cost a fault each.
func (w *window) populate() {
	skipped := uintptr(unsafe.Pointer(&w.object[0])) % uintptr(os.Getpagesize())
	pages := unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(&w.object[0]), -skipped)), int(skipped)+len(w.object))
	_ = unix.Madvise(pages, unix.MADV_POPULATE_READ) // Linux before 5.14 lacks it.
}

func (w *window) remap(sharing int) error {
	_, err := unix.MmapPtr(w.memory.fd, w.offset, w.start, w.size, unix.PROT_READ|unix.PROT_WRITE,
		sharing|unix.MAP_FIXED|unix.MAP_NORESERVE)
	if err == nil {
		w.sharing = sharing
	}
	return os.NewSyscallError("mmap", err)
}

func (w *window) unmap() { _ = unix.MunmapPtr(w.start, w.size) } // It fails only for bad arguments.

func (m *memory) retire(w *window) {
	memoriesMu.Lock()
	defer memoriesMu.Unlock()
	if m.retired = append(m.retired, w); len(m.retired) > retiredKept {
		m.retired[0].unmap()
		m.retired = m.retired[1:]
	}
}
