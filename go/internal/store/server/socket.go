package server

import (
	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
)

// A socketPort carries a conn's messages over its socket.
type socketPort struct{ conn *conn }

func (p socketPort) readSocket() (n int, more bool, err error) {
	// With room for one descriptor, the kernel closes any others.
	buffer, control := p.conn.server.readBuffer, p.conn.server.controlBuffer
	n, controlSize, _, _, err := unix.Recvmsg(p.conn.fd, buffer, control, unix.MSG_CMSG_CLOEXEC)
	if n > 0 {
		for _, fd := range shm.DescriptorsIn(control[:controlSize]) {
			p.conn.dropDescriptor()
			p.conn.received = fd
		}
		p.conn.receive(buffer[:n])
	}
	return n, n == len(buffer) || controlSize > 0, err // A descriptor ends a read.
}

func (p socketPort) listens() bool { return !p.conn.paused && !p.conn.broken }

func (p socketPort) send(b []byte) {
	p.conn.outbox.send(piece{bytes: b})
	p.conn.update()
}

func (p socketPort) unsent() int { return p.conn.outbox.unsent }

// The conn watches and closes the socket itself.
func (socketPort) resume() {}
func (socketPort) drain()  {}
func (socketPort) close()  {}
