package lanes

import (
	"math"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A Bell is a futex on which one side of a lane sleeps. Its bits say when the sleepers want to be woken.
type Bell struct{ word atomic.Uint32 }

// When says when a sleeper wants to be woken.
type When uint32

// The times at which a bell may ring. Waking a writer at AtHalf lets one wake-up pay for many elements.
const (
	AtOnce   When = wire.WakeAtOnce
	AtHalf   When = wire.WakeAtHalf
	AtStall  When = wire.WakeAtStall
	whenever      = AtOnce | AtHalf | AtStall
)

const futexWaitBitset, futexWakeBitset = 9, 10

// Sleep returns once the bell has rung, or at the latest when Now reaches until. It does not sleep if ready returns
// true after the other side has been asked to ring.
func (b *Bell) Sleep(ready func() bool, when When, until time.Duration) {
	// The other side changes the lane and then reads this word, so one of us sees the other's change.
	if word := b.word.Or(uint32(when)) | uint32(when); !ready() {
		limit := unix.NsecToTimespec(int64(until))
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.word)), futexWaitBitset,
			uintptr(word), uintptr(unsafe.Pointer(&limit)), 0, uintptr(when))
	}
}

// Ring wakes the sleepers that have asked for one of these times.
func (b *Bell) Ring(times When) {
	if bits := uint32(times); b.word.Load()&bits != 0 && b.word.And(^bits)&bits != 0 {
		_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.word)), futexWakeBitset,
			math.MaxInt32, 0, 0, uintptr(bits))
	}
}

// clockAtStart turns spin.Now into the system's monotonic clock, which Go gives only through a system call.
var clockAtStart = func() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // It cannot fail.
	return time.Duration(now.Nano()) - spin.Now()
}()

// Now reads the monotonic clock that all processes share.
func Now() time.Duration { return clockAtStart + spin.Now() }
