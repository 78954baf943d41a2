// Package server assembles a store, and moves bytes between its socket and its protocols.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/arena"
	"github.com/tfplasma/tfplasma/go/internal/store/digest"
	"github.com/tfplasma/tfplasma/go/internal/store/disk"
	"github.com/tfplasma/tfplasma/go/internal/store/eventloop"
	"github.com/tfplasma/tfplasma/go/internal/store/native"
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/plasmaproto"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// idlePeriod is how long the store must allocate nothing before it returns its free memory to the system.
const idlePeriod = 6 * time.Second

// Config has the same fields as store.Config, which documents them.
type Config struct {
	Socket      string
	Capacity    int64
	Directory   string
	HugePages   bool
	KeepEvicted bool
	Warm        bool
	Group       string
	Logger      *slog.Logger
	Spill       string
	SpillLimit  int64
	NoSpill     bool
	Evict       bool
}

// A Server is a running store.
type Server struct {
	store    protocol.Store
	listener *listener
	disk     *disk.File // It may be nil.
	log      *slog.Logger
	warm     bool
	tap      Tap

	// Only the event loop uses these.
	conns         map[*conn]struct{}
	outlets       map[*outlet]struct{}
	readBuffer    []byte
	controlBuffer []byte

	done chan struct{}
	err  error // It is set before done is closed.
}

// A Tap is called on the event loop before a client's input is handled, and before and after each reply to
// that client. Tests use it to kill or stop a client at an exact step.
type Tap func(pid int32)

// Start starts a store, and returns once clients can connect. tap may be nil. It fails if it cannot get the
// memory or listen on the socket.
func Start(config Config, tap Tap) (*Server, error) {
	memory, err := arena.New(config.Capacity, config.Directory, config.HugePages)
	if err != nil {
		return nil, err
	}
	if config.HugePages && !memory.OnReservedPages() {
		config.Logger.Warn("using transparent huge pages: too few are reserved, or the directory is not on hugetlbfs")
	}
	if config.Warm {
		if err := memory.Warm(config.Capacity); err != nil {
			return nil, errors.Join(fmt.Errorf("warm the store's memory: %w", err), memory.Close())
		}
	}
	loop, err := eventloop.New()
	if err != nil {
		return nil, errors.Join(err, memory.Close())
	}
	listener, err := listen(config.Socket, config.Group)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listen on %s: %w", config.Socket, err), loop.Close(), memory.Close())
	}
	log := throttled(config.Logger)
	memory.OnPunchFailure = func(err error) {
		log.Warn("this kernel cannot take pages back, so the store keeps and reuses them", "error", err)
	}
	table := objects.NewTable(config.Capacity, memory, func(back func() error, then func(error)) {
		loop.Background(back, func(err error) {
			if err != nil {
				log.Warn("cannot get memory for an object, or spill one", "error", err)
			}
			then(err)
		})
	})
	table.Later, table.SliceTime = loop.AfterNextRound, 250*time.Microsecond
	s := &Server{
		store: protocol.Store{
			Loop: loop, Arena: memory, Table: table, Queues: queues.NewRegistry(table, loop), Started: time.Now(),
		},
		warm:          config.Warm,
		tap:           tap,
		listener:      listener,
		log:           log,
		outlets:       map[*outlet]struct{}{},
		controlBuffer: shm.NewControlBuffer(1),
		conns:         map[*conn]struct{}{},
		readBuffer:    make([]byte, 256<<10),
		done:          make(chan struct{}),
	}
	s.packWhenSparse()
	if err = s.openDisk(config); err == nil {
		err = loop.Watch(listener.fd, s.accept)
	}
	if err != nil {
		return nil, errors.Join(err, s.closeDisk(), listener.close(), loop.Close(), memory.Close())
	}
	go s.run()
	return s, nil
}

func (s *Server) openDisk(config Config) (err error) {
	switch {
	case config.SpillLimit < 0:
		return fmt.Errorf("a spill limit cannot be %d", config.SpillLimit)
	case config.NoSpill && (config.Spill != "" || config.SpillLimit != 0 || config.KeepEvicted):
		return errors.New("a store that does not spill can have no spill directory, spill limit or external store")
	case config.NoSpill && config.Evict:
		return nil
	case config.NoSpill:
		s.disk = disk.None(errors.New("it was told not to spill"))
	case config.KeepEvicted && (config.Spill != "" || config.SpillLimit != 0):
		return errors.New("evicted objects can go to a spill directory or to an external store, but not to both")
	case config.KeepEvicted:
		s.store.Table.SpillTo(new(disk.Heap), digest.Of, false)
		return nil
	case config.Spill == "":
		s.disk = disk.OpenDefault(config.Capacity, config.SpillLimit)
	default:
		if s.disk, err = disk.Open(config.Spill, config.SpillLimit); err != nil {
			return fmt.Errorf("spill to %s: %w", config.Spill, err)
		}
	}
	s.store.Table.SpillTo(s.disk, digest.Of, config.Evict)
	return nil
}

func (s *Server) closeDisk() error {
	if s.disk == nil {
		return nil
	}
	return s.disk.Close()
}

// Stop asks the server to shut down, and does not wait for that.
func (s *Server) Stop() { s.store.Loop.Stop() }

// OnLongWork has f called, on any goroutine, before long work allocates heap for about this many steps.
func (s *Server) OnLongWork(f func(steps int)) {
	s.store.Loop.Post(func() { s.store.Table.OnLongWork = f })
}

// Report describes the store, after it has read all that clients have sent so far. It fails if ctx ends
// first.
func (s *Server) Report(ctx context.Context) (stats.Store, error) {
	reports, loop := make(chan stats.Store, 1), s.store.Loop
	loop.Post(func() { loop.AfterNextRound(func() { reports <- s.store.Report() }) })
	select {
	case report := <-reports:
		return report, nil
	case <-ctx.Done():
		return stats.Store{}, fmt.Errorf("the store does not answer: %w", ctx.Err())
	}
}

// Wait returns once the server has shut down, with the error that stopped it, if any.
func (s *Server) Wait() error {
	<-s.done
	return s.err
}

func (s *Server) run() {
	defer close(s.done)
	stopReturning := make(chan struct{})
	var returner sync.WaitGroup
	returner.Go(func() { s.returnMemoryWhenIdle(stopReturning) })
	err := s.store.Loop.Run()
	close(stopReturning)
	returner.Wait()
	err = errors.Join(err, s.listener.unlink())
	// The sessions are left open. Closing them would free their objects, and those pages could be returned to
	// the system while a client still reads them.
	for c := range s.conns {
		c.closeDescriptors()
	}
	for o := range s.outlets {
		o.Close()
	}
	s.err = errors.Join(err, s.store.Loop.Close(), s.closeDisk(), s.listener.close(), s.store.Arena.Close())
}

// packWhenSparse keeps the gaps between small objects from holding on to many pages.
func (s *Server) packWhenSparse() {
	store := s.store
	store.Arena.WatchGaps(func() {
		store.Loop.AfterNextRound(func() { store.Table.Pack(store.Arena.IsSparse, s.packWhenSparse) })
	})
}

func (s *Server) returnMemoryWhenIdle(stop <-chan struct{}) {
	for {
		select {
		case <-time.After(idlePeriod):
			if !s.warm {
				s.store.Arena.CoolIfIdle()
			}
			s.store.Loop.Post(func() {
				if s.store.Table.Compact() {
					go debug.FreeOSMemory()
				}
			})
		case <-stop:
			return
		}
	}
}

// openingSize is how many of a connection's first bytes say which protocol it speaks.
const openingSize = len(wire.Magic)

// peerFor returns a peer for the protocol that starts with the bytes in opening, or nil if none does.
func (s *Server) peerFor(opening []byte, c *conn) protocol.Peer {
	switch string(opening) {
	case wire.Magic:
		return native.NewPeer(s.store, c, c.pid)
	case plasmaproto.Opening:
		return plasmaproto.NewPeer(s.store, c, c.pid)
	}
	return nil
}
