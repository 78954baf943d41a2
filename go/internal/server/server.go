// Package server assembles a store, and moves bytes between its socket and its protocols.
package server

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/arena"
	"github.com/tfplasma/tfplasma/go/internal/eventloop"
	"github.com/tfplasma/tfplasma/go/internal/native"
	"github.com/tfplasma/tfplasma/go/internal/objects"
	"github.com/tfplasma/tfplasma/go/internal/plasmaproto"
	"github.com/tfplasma/tfplasma/go/internal/protocol"
	"github.com/tfplasma/tfplasma/go/internal/queues"
	"github.com/tfplasma/tfplasma/go/internal/shm"
	"github.com/tfplasma/tfplasma/go/internal/wire"
)

const (
	// quietSpell is how long nothing is allocated, at least, before free memory goes back.
	quietSpell  = 6 * time.Second
	acceptPause = 100 * time.Millisecond
)

// Config is store.Config, which documents it.
type Config struct {
	Socket      string
	Capacity    int64
	Directory   string
	HugePages   bool
	KeepEvicted bool
	Logger      *slog.Logger
}

// A Server is a running store.
type Server struct {
	store    protocol.Store
	listener *listener
	log      *slog.Logger

	// These belong to the loop.
	conns         map[*conn]struct{}
	outlets       map[*outlet]struct{}
	readBuffer    []byte
	controlBuffer []byte
	acceptFailing bool

	done chan struct{}
	err  error // Set before done is closed.
}

// Start returns once clients can connect.
func Start(config Config) (*Server, error) {
	memory, err := arena.New(config.Capacity, config.Directory, config.HugePages)
	if err != nil {
		return nil, err
	}
	if config.HugePages && !memory.OnReservedPages() {
		config.Logger.Warn("using transparent huge pages: too few are reserved, or the directory is not on hugetlbfs")
	}
	loop, err := eventloop.New()
	if err != nil {
		return nil, errors.Join(err, memory.Close())
	}
	listener, err := listen(config.Socket)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listen on %s: %w", config.Socket, err), loop.Close(), memory.Close())
	}
	table := objects.NewTable(config.Capacity, memory, loop.Background)
	s := &Server{
		store:         protocol.Store{Loop: loop, Arena: memory, Table: table, Queues: queues.NewRegistry(table, loop.AfterNextRound)},
		listener:      listener,
		log:           config.Logger,
		outlets:       map[*outlet]struct{}{},
		controlBuffer: shm.NewControlBuffer(),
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
	err = errors.Join(err, s.listener.close())
	cooler.Wait()
	// The sessions stay as they are: freed memory could be punched under a client's view.
	for c := range s.conns {
		c.closeDescriptors()
	}
	for o := range s.outlets {
		o.Close()
	}
	s.err = errors.Join(err, s.store.Loop.Close(), s.store.Arena.Close())
}

func (s *Server) coolWhenQuiet(stop <-chan struct{}) {
	for {
		select {
		case <-time.After(quietSpell):
			s.store.Arena.CoolIfIdle()
		case <-stop:
			return
		}
	}
}

func (s *Server) accept(uint32) {
	fd, _, err := unix.Accept4(s.listener.fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if err == nil {
		err = s.serve(fd)
	}
	if err == nil || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		s.acceptFailing = false
		return
	}
	if !s.acceptFailing {
		s.log.Warn("cannot accept connections; will keep trying", "error", err)
	}
	s.acceptFailing = true
	loop := s.store.Loop
	loop.SetEvents(s.listener.fd, 0)
	time.AfterFunc(acceptPause, func() { loop.Post(func() { loop.SetEvents(s.listener.fd, unix.EPOLLIN) }) })
}

func (s *Server) serve(fd int) error {
	c := &conn{server: s, fd: fd, received: -1, outbox: outbox{fd: fd}, events: unix.EPOLLIN}
	if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
		c.pid = peer.Pid
	}
	if err := s.store.Loop.Watch(fd, c.ready); err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	s.conns[c] = struct{}{}
	return nil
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
