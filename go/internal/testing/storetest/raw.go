package storetest

import (
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/ring"
	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Dial returns a socket that is connected to a store, and is closed when the test ends.
func Dial(t testing.TB, socket string) net.Conn {
	conn, err := net.Dial("unix", socket)
	check.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check.OK(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	return conn
}

// A Raw is a native connection that sends whatever bytes a test likes. Its Read and Write go through the ring.
type Raw struct {
	net.Conn
	End *ring.End
	// Memory is the ring's whole file, for a test to damage.
	Memory   []byte
	received []byte
	deadline time.Time
}

// Greet opens a native connection.
func Greet(t testing.TB, socket string) *Raw {
	conn, control := Dial(t, socket), shm.NewControlBuffer(2)
	check.Must(conn.Write(wire.Hello{Version: wire.Version, Lanes: wire.MostLanes}.Append([]byte(wire.Magic))))
	_, size, _, _, err := conn.(*net.UnixConn).ReadMsgUnix(make([]byte, 100), control)
	check.OK(t, err)
	fds := shm.DescriptorsIn(control[:size])
	defer unix.Close(fds[0])
	defer unix.Close(fds[1])
	r := &Raw{Conn: conn, End: check.Must(ring.Open(fds[1])), deadline: time.Now().Add(30 * time.Second)}
	r.Memory = check.Must(unix.Mmap(fds[1], 0, wire.RingSize, unix.PROT_WRITE, unix.MAP_SHARED))
	t.Cleanup(func() {
		r.End.Close()
		check.OK(t, unix.Munmap(r.Memory))
	})
	return r
}

// SetWriteDeadline limits reads too.
func (r *Raw) SetWriteDeadline(deadline time.Time) error {
	r.deadline = deadline
	return nil
}

// RingDoorbell wakes the store.
func (r *Raw) RingDoorbell() { _, _ = r.Conn.Write([]byte{0}) }

func (r *Raw) Write(b []byte) (sent int, err error) {
	for err == nil {
		sent += r.End.Write(b[sent:])
		if r.RingDoorbell(); sent == len(b) {
			break
		}
		err = r.pause()
	}
	return sent, err
}

func (r *Raw) Read(b []byte) (count int, err error) {
	for len(r.received) == 0 && err == nil {
		if r.received, err = r.End.Read(nil); err == nil && len(r.received) == 0 {
			r.RingDoorbell()
			err = r.pause()
		}
	}
	count = copy(b, r.received)
	r.received = r.received[count:]
	return count, err
}

func (r *Raw) pause() error {
	if time.Sleep(50 * time.Microsecond); time.Now().After(r.deadline) {
		return os.ErrDeadlineExceeded
	}
	return nil
}
