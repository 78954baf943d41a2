package arena

import (
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// referencePage takes a reference on the physical page under b, as a GPU's driver does, by splicing it into
// a pipe. The function that it returns reads that same page, and may be called once.
func referencePage(t *testing.T, b []byte) (read func() byte) {
	var pipe [2]int
	check.OK(t, unix.Pipe(pipe[:]))
	t.Cleanup(func() { _, _ = unix.Close(pipe[0]), unix.Close(pipe[1]) })
	_, err := unix.Vmsplice(pipe[1], []unix.Iovec{{Base: &b[0], Len: 1}}, 0)
	check.OK(t, err)
	return func() byte {
		var got [1]byte
		_, err := unix.Read(pipe[0], got[:])
		check.OK(t, err)
		return got[0]
	}
}

func TestOnlyAPageLockKeepsReferencedPagesCurrent(t *testing.T) {
	for _, locked := range []bool{false, true} {
		a := newArena(t, 64<<20)
		offset, _ := allocate(t, a, 4<<20)
		if locked {
			check.OK(t, a.PageLock(0))
		}
		read := referencePage(t, a.Bytes()[offset:])
		a.Free(offset, 4<<20)
		a.CoolIfIdle()
		a.CoolIfIdle()
		again, _ := allocate(t, a, 4<<20)
		check.Equal(t, again, offset)
		a.Bytes()[offset] = 7
		check.Equal(t, read() == 7, locked)
	}
}

func TestPageLocksSurviveConcurrentBackingAndPunching(t *testing.T) {
	a := newArena(t, 48<<20)
	stop := make(chan struct{})
	var churners sync.WaitGroup
	for _, size := range []int64{5000, 3 << 20, 20 << 20} {
		churners.Go(func() {
			for {
				select {
				case <-stop:
					return
				default:
					_ = a.Warm(size)
					a.CoolIfIdle()
					a.CoolIfIdle()
				}
			}
		})
	}
	for round := range int64(12) {
		piece := round % 2
		check.OK(t, a.PageLock(piece))
		at := a.Bytes()[piece*PieceSize+round<<20:]
		read := referencePage(t, at)
		check.OK(t, a.Warm(30<<20))
		at[0] = byte(round + 1)
		check.Equal(t, read(), byte(round+1))
		a.PageUnlock(piece)
	}
	close(stop)
	churners.Wait()
	a.coolTo(0)
	check.Equal(t, []int64{resident(t, a), a.Resident()}, []int64{0, 0})
}

func TestPageLocksAreBounded(t *testing.T) {
	a := newArena(t, 1<<20)
	check.Fails(t, a.PageLock(-1), wire.InvalidArgument, "no piece -1")
	check.Fails(t, a.PageLock(1<<62), wire.InvalidArgument, "no piece")
	for _, piece := range []int64{3, 5, 3} {
		check.OK(t, a.PageLock(piece))
	}
	check.Fails(t, a.PageLock(4), wire.ResourceExhausted, "at most 32 MiB")
	check.Equal(t, []int64{resident(t, a), a.Resident()}, []int64{2 * PieceSize, 2 * PieceSize})
	a.PageUnlock(5)
	check.OK(t, a.PageLock(4))
}
