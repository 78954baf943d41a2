package link

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/ring"
	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Dial connects to the store at socket, or fails with Unavailable. The link starts with one reference, which
// the caller must drop with Unref.
func Dial(ctx context.Context, socket string) (*Link, error) {
	l, err := dial(ctx, socket)
	if err != nil {
		return nil, wire.Errorf(wire.Unavailable, "cannot connect to the store at %s: %w",
			socket, cmp.Or(context.Cause(ctx), err))
	}
	go l.readSocket()
	return l, nil
}

func dial(ctx context.Context, socket string) (*Link, error) {
	dialed, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	conn := dialed.(*net.UnixConn)
	l := &Link{socket: socket, conn: conn, pending: map[uint32]chan Reply{}, ending: make(chan struct{})}
	l.references.Store(1)
	l.seats = map[SeatKey]*Seat{}
	l.spinning.Limit = spin.ForReply
	l.sender.write = l.writeRing
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	err = l.greet()
	if !stop() && err == nil {
		err = ctx.Err()
	}
	if err != nil {
		l.Unref()
		return nil, err
	}
	return l, nil
}

func (l *Link) greet() (err error) {
	if l.raw, err = l.conn.SyscallConn(); err != nil {
		return err
	}
	hello := wire.Hello{Version: wire.Version, Lanes: wire.MostLanes}
	if strings.EqualFold(os.Getenv("TFPLASMA_TRANSPORT"), "socket") {
		hello.Lanes = 0
	}
	if _, err := l.conn.Write(hello.Append([]byte(wire.Magic))); err != nil {
		return err
	}
	// The store sends the welcome in one piece.
	frame, control := make([]byte, 1024), shm.NewControlBuffer(2)
	n, controlSize, _, _, err := l.conn.ReadMsgUnix(frame, control)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	fds := shm.DescriptorsIn(control[:controlSize])
	for _, fd := range fds {
		defer unix.Close(fd)
	}
	if n < wire.HeaderSize || wire.ParseHeader(frame).Size != uint64(n-wire.HeaderSize) {
		return errors.New("what listens there did not answer as a tfplasma store")
	}
	reply := newReply(wire.ParseHeader(frame), frame[wire.HeaderSize:n])
	if reply.Err != nil {
		return reply.Err
	}
	body := wire.NewReader(reply.Body)
	l.welcome = wire.ReadWelcome(&body)
	if err := cmp.Or(wire.CheckVersions(wire.Version, l.welcome.Version), body.Err()); err != nil {
		return err
	}
	if len(fds) < 2 {
		return errors.New("its memory did not arrive: this process may be out of file descriptors")
	}
	if l.ring, err = ring.Open(fds[1]); err != nil {
		return err
	}
	l.memory, err = openMemory(fds[0], l.welcome.FileSize)
	return err
}
