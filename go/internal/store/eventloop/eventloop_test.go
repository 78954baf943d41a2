package eventloop

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func TestAnEventDoesNotReachTheNextUserOfItsDescriptor(t *testing.T) {
	loop := check.Must(New())
	ready := [2]int{check.Must(unix.Eventfd(1, 0)), check.Must(unix.Eventfd(1, 0))}
	idle := check.Must(unix.Eventfd(0, 0))
	replaced := 0
	for i, fd := range ready {
		check.OK(t, loop.Watch(fd, func(uint32) {
			other := ready[1-i]
			loop.Unwatch(fd)
			loop.Unwatch(other)
			check.OK(t, unix.Dup3(idle, other, 0))
			check.OK(t, loop.Watch(other, func(uint32) { t.Error("an idle descriptor got an event") }))
			replaced++
			loop.Stop()
		}))
	}
	check.OK(t, loop.Run())
	check.Equal(t, replaced, 1)
	check.OK(t, loop.Close())
	for _, fd := range append(ready[:], idle) {
		check.OK(t, unix.Close(fd))
	}
}
