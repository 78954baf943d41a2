// Package protocol has what the store's protocols share. All of it runs on the event loop.
package protocol

import (
	"os"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/arena"
	"github.com/tfplasma/tfplasma/go/internal/store/eventloop"
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/store/stats"
)

// A Store is what all peers share.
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
	report.Resident, report.Locked = s.Arena.Resident(), s.Arena.Locked()
	return report
}

// A Peer serves one client.
type Peer interface {
	// Receive handles the whole messages at the start of input, and returns their size.
	// After an error the stream makes no sense, and Receive is not called again.
	Receive(input []byte) (consumed int, err error)
	// Resume says that the transport may no longer be congested.
	Resume()
	// Close lets go of all that the client had.
	Close()
}

// A Transport carries bytes to one client. No method blocks.
type Transport interface {
	// Send copies b.
	Send(b []byte)
	// SendWithFD sends b in a message of its own, with a descriptor that outlives the transport.
	SendWithFD(b []byte, fd int)
	// SendWithFDAndRing adds the descriptor of a ring, which then carries all further bytes. It must be
	// the first to send. If it cannot make a ring, it sends nothing and returns false.
	SendWithFDAndRing(b []byte, fd int) bool
	// Congested reports whether the client is far behind in reading.
	Congested() bool
	// PauseInput stops or restarts the calls of Peer.Receive.
	PauseInput(paused bool)
	// Hangup ends the connection. Peer.Close follows.
	Hangup()
	// TakeOutlet opens the socket whose descriptor the client sent last.
	TakeOutlet() (Outlet, error)
}

// An Outlet is a socket to which the store only writes. No method blocks.
type Outlet interface {
	// Send copies b. It is dropped once the other end has closed.
	Send(b []byte)
	Unsent() int
	Close()
}
