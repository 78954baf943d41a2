package server

import (
	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
)

// A socketPort carries a conn's messages over its socket.
type socketPort struct{ conn *conn }

func (p socketPort) readSocket() (n int, more bool, err error) {
	// The control buffer has room for one descriptor. The kernel closes any others that the client sends.
	buffer, control := p.conn.server.readBuffer, p.conn.server.controlBuffer
	n, controlSize, _, _, err := unix.Recvmsg(p.conn.fd, buffer, control, unix.MSG_CMSG_CLOEXEC)
	if n > 0 {
		for _, fd := range shm.DescriptorsIn(control[:controlSize]) {
			p.conn.dropDescriptor()
			p.conn.receivedFD = fd
		}
		p.conn.receive(buffer[:n])
	}
	// The kernel ends a read at a descriptor, so more may follow one even if the buffer is not full.
	return n, n == len(buffer) || controlSize > 0, err
}

func (p socketPort) listens() bool { return p.conn.takesInput() }

func (p socketPort) send(b []byte, owned bool) {
	p.conn.outbox.send(packet{bytes: b, owned: owned})
	p.conn.updateEvents()
}

func (p socketPort) unsent() int { return p.conn.outbox.unsent }

// These do nothing, because the conn watches and closes the socket itself.
func (socketPort) resume() {}
func (socketPort) drain()  {}
func (socketPort) close()  {}
