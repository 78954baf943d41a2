// Package protocol has what the native protocol and Plasma's share. All of it runs on the event loop.
package protocol

import (
	"os"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/arena"
	"github.com/tfplasma/tfplasma/go/internal/store/eventloop"
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A Store groups the parts of the store that the peers of all clients share.
type Store struct {
	Loop    *eventloop.Loop
	Arena   *arena.Arena
	Table   *objects.Table
	Queues  *queues.Registry
	Started time.Time
}

// Report describes the store as it is now.
func (s Store) Report() stats.Store {
	report := stats.Store{PID: os.Getpid(), UptimeSeconds: time.Since(s.Started).Seconds()}
	s.Queues.Report(&report)
	report.Resident, report.PageLocked = s.Arena.Resident(), s.Arena.PageLocked()
	return report
}

// LargeMessage is the size above which a message has memory of its own, so that a peer may keep it without a copy.
const LargeMessage = 256 << 10

// StepsToRead estimates the steps of long work that a message of this size asks for: one for each ID in it.
func StepsToRead(size int) int { return size / len(wire.ID{}) }

// A Peer serves one client.
type Peer interface {
	// Receive handles the complete messages at the start of input, and returns how many bytes they took. An
	// error means that the client broke the protocol, and Receive is not called again.
	Receive(input []byte) (consumed int, err error)
	// SizeOf returns the whole size of a message whose start Receive has left. That start is longer than a header.
	SizeOf(start []byte) int
	// Resume is called when the transport may no longer be congested.
	Resume()
	// Close ends the client's waits and releases all that it holds.
	Close()
}

// A Transport carries bytes to one client. No method blocks.
type Transport interface {
	// Send sends a copy of b.
	Send(b []byte)
	// SendOwned sends b, which the caller must not use again. It saves the copy of a large message.
	SendOwned(b []byte)
	// SendWithFD sends b in a message of its own, together with fd. The caller must keep fd open for as long
	// as the transport exists.
	SendWithFD(b []byte, fd int)
	// SendWithFDAndRing is like SendWithFD, but also creates a ring and sends its descriptor. The ring
	// carries all further bytes. Nothing may have been sent before. If it cannot create a ring, it sends
	// nothing and returns the error for the client.
	SendWithFDAndRing(b []byte, fd int) error
	// Congested reports whether the client is far behind in reading.
	Congested() bool
	// PauseInput stops or restarts the calls of Peer.Receive.
	PauseInput(paused bool)
	// StopServing does what an error from Peer.Receive does.
	StopServing(cause error)
	// Hangup ends the connection. Peer.Close is called later.
	Hangup()
	// TakeOutlet returns the socket whose descriptor the client sent last. It fails if there is no such
	// socket.
	TakeOutlet() (Outlet, error)
}

// An Outlet is a socket to which the store only writes. No method blocks.
type Outlet interface {
	// Send sends a copy of b, or drops it if the other end has closed.
	Send(b []byte)
	// Unsent returns how many bytes are waiting for room in the socket.
	Unsent() int
	Close()
}
