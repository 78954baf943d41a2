package lanes

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// PulseSize is how many bytes of the store's file a Pulse takes.
const PulseSize = 4

const ownerDied = 1 << 30 // It is Linux's FUTEX_OWNER_DIED.

// A Pulse is a word in shared memory that Linux marks when this process dies. A lane would go on working without
// its store, so a C++ client looks at the word in each call.
//
// The word is a robust futex, which a thread of its own holds.
type Pulse struct {
	stop, stopped chan struct{}
}

// robustList is Linux's robust_list_head, and then a list of one entry.
type robustList struct {
	first       uintptr
	futexOffset uintptr // The futex lies this far from its entry.
	pending     uintptr
	entry       uintptr
}

// StartPulse starts a pulse at this offset of the store's file. It fails if the system has no robust futexes.
func StartPulse(file []byte, offset int64) (*Pulse, error) {
	p, started := &Pulse{make(chan struct{}), make(chan struct{})}, make(chan error)
	go p.hold((*atomic.Uint32)(unsafe.Pointer(&file[offset])), started)
	return p, <-started
}

func (p *Pulse) hold(word *atomic.Uint32, started chan<- error) {
	runtime.LockOSThread() // It is never unlocked, so nothing else runs on a thread whose list has been replaced.
	defer close(p.stopped)
	list := new(robustList)
	var pinner runtime.Pinner
	pinner.Pin(list)
	defer pinner.Unpin()
	head, entry := uintptr(unsafe.Pointer(list)), uintptr(unsafe.Pointer(&list.entry))
	*list = robustList{first: entry, futexOffset: uintptr(unsafe.Pointer(word)) - entry, entry: head}
	word.Store(uint32(unix.Gettid()))
	const headSize = unsafe.Offsetof(list.entry)
	if _, _, errno := unix.RawSyscall(unix.SYS_SET_ROBUST_LIST, head, headSize, 0); errno != 0 {
		started <- fmt.Errorf("set_robust_list: %w", errno)
		return
	}
	started <- nil
	<-p.stop
	_, _, _ = unix.RawSyscall(unix.SYS_SET_ROBUST_LIST, 0, headSize, 0)
	word.Store(ownerDied)
}

// Stop marks the word as a death would. When it returns, the word is no longer touched.
func (p *Pulse) Stop() {
	close(p.stop)
	<-p.stopped
}
