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

// quietSpell is how long nothing is allocated, at least, before free memory goes back.
const quietSpell = 6 * time.Second

// Config is store.Config, which documents it.
type Config struct {
	Socket      string
	Capacity    int64
	Directory   string
	HugePages   bool
	KeepEvicted bool
	Warm        bool
	Group       string
	Logger      *slog.Logger
}

// A Server is a running store.
type Server struct {
	store    protocol.Store
	listener *listener
	log      *slog.Logger
	warm     bool
	tap      Tap

	// These belong to the loop.
	conns         map[*conn]struct{}
	outlets       map[*outlet]struct{}
	readBuffer    []byte
	controlBuffer []byte

	done chan struct{}
	err  error // Set before done is closed.
}

// A Tap is called on the loop before a client's input is handled, and before and after each reply to
// it. Tests use it to strike a client at an exact step.
type Tap func(pid int32)

// Start returns once clients can connect. The tap may be nil.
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
	table := objects.NewTable(config.Capacity, memory, func(back func() error, then func(error)) {
		loop.Background(back, func(err error) {
			if err != nil {
				log.Warn("cannot get memory for an object", "error", err)
			}
			then(err)
		})
	})
	s := &Server{
		store:         protocol.Store{Loop: loop, Arena: memory, Table: table, Queues: queues.NewRegistry(table, loop.AfterNextRound), Started: time.Now()},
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
	if config.KeepEvicted {
		s.store.Table.KeepEvicted()
	}
	if err := loop.Watch(listener.fd, s.accept); err != nil {
		return nil, errors.Join(err, listener.close(), loop.Close(), memory.Close())
	}
	go s.run()
	return s, nil
}

// Stop makes the server shut down.
func (s *Server) Stop() { s.store.Loop.Stop() }

// Report describes the store, once the loop has seen what clients have sent so far.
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

// Wait returns once the server has shut down.
func (s *Server) Wait() error {
	<-s.done
	return s.err
}

func (s *Server) run() {
	defer close(s.done)
	stopCooling := make(chan struct{})
	var cooler sync.WaitGroup
	cooler.Go(func() { s.coolWhenQuiet(stopCooling) })
	err := s.store.Loop.Run()
	close(stopCooling)
	cooler.Wait()
	err = errors.Join(err, s.listener.unlink())
	// The sessions stay as they are: freed memory could be punched under a client's view.
	for c := range s.conns {
		c.closeDescriptors()
	}
	for o := range s.outlets {
		o.Close()
	}
	s.err = errors.Join(err, s.store.Loop.Close(), s.listener.close(), s.store.Arena.Close())
}

func (s *Server) coolWhenQuiet(stop <-chan struct{}) {
	for {
		select {
		case <-time.After(quietSpell):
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

// openingSize is how many bytes tell the protocols apart.
const openingSize = len(wire.Magic)

// peerFor returns nil if no protocol opens with these bytes.
func (s *Server) peerFor(opening []byte, c *conn) protocol.Peer {
	switch string(opening) {
	case wire.Magic:
		return native.NewPeer(s.store, c, c.pid)
	case plasmaproto.Opening:
		return plasmaproto.NewPeer(s.store, c, c.pid)
	}
	return nil
}
