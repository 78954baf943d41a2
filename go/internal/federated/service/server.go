//go:build cgo

package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// Config has the fields of federated.ServerConfig, which documents them.
type Config struct {
	IdleTimeout time.Duration
	Options     []grpc.ServerOption
}

// A Server is a gRPC server with the service. Each GetExecutor request gets its own clientExecutor, on top of the
// factory's executor for those cardinalities. When the last one on top of an executor ends, the factory drops it.
type Server struct {
	grpc        *grpc.Server
	factory     *executor.Factory
	idleTimeout time.Duration
	// instance is a random part of each executor's ID, so that no ID repeats after a restart.
	instance string

	mutex              sync.Mutex
	executors          map[string]*clientExecutor
	started, reclaimed int64
}

// A clientExecutor is what a client gets from GetExecutor: values of its own, in an executor that may be shared.
type clientExecutor struct {
	asyncValues
	id    string
	lease *executor.Lease

	// The server's mutex guards these fields. requests counts those that are in progress.
	requests int
	lastUsed time.Time
	timer    *time.Timer
}

// NewServer returns a server that is ready to Serve.
func NewServer(factory *executor.Factory, config Config) *Server {
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(Codec{}), grpc.MaxRecvMsgSize(tffwire.MaxEncoding), grpc.WaitForHandlers(true),
	}
	s := &Server{
		grpc:        grpc.NewServer(append(options, config.Options...)...),
		factory:     factory,
		idleTimeout: cmp.Or(config.IdleTimeout, 10*time.Minute),
		instance:    rand.Text(),
		executors:   map[string]*clientExecutor{},
	}
	s.RegisterService(&serviceDescription, s)
	return s
}

// RegisterService adds another service, such as gRPC's health checks. It must come before Serve.
func (s *Server) RegisterService(description *grpc.ServiceDesc, implementation any) {
	s.grpc.RegisterService(description, implementation)
}

// Serve returns when the server stops, or the listener fails.
func (s *Server) Serve(listener net.Listener) error { return s.grpc.Serve(listener) }

// Stats has the fields of federated.ServerStats, which documents them.
type Stats struct{ Executors, Values, Reclaimed int64 }

// Stats returns the current counts.
func (s *Server) Stats() Stats {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	stats := Stats{Executors: int64(len(s.executors)), Reclaimed: s.reclaimed}
	for _, each := range s.executors {
		stats.Values += int64(each.Size())
	}
	return stats
}

// Stop ends all requests, and disposes all executors.
func (s *Server) Stop() {
	s.grpc.Stop()
	s.destroy(func(*clientExecutor) bool { return true })
}

// GracefulStop waits for the requests in progress, and then calls Stop.
func (s *Server) GracefulStop() {
	s.grpc.GracefulStop()
	s.Stop()
}

func (s *Server) open(ctx context.Context, cardinalities executor.Cardinalities) (string, error) {
	l, err := s.factory.Lease(ctx, cardinalities)
	if err != nil {
		return "", err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	opened := &clientExecutor{asyncValues: asyncValues{child: l}, lease: l, lastUsed: time.Now()}
	opened.id = fmt.Sprintf("clients=%d/%s/%d", cardinalities[tffvalue.AtClients], s.instance, s.started)
	s.executors[opened.id] = opened
	s.started++
	if s.idleTimeout > 0 {
		opened.timer = time.AfterFunc(s.idleTimeout, func() { s.reclaim(opened) })
	}
	return opened.id, nil
}

// reclaim runs when an executor's timer fires. It destroys the executor if it is idle, or else sets the timer
// again.
func (s *Server) reclaim(idle *clientExecutor) {
	s.destroy(func(each *clientExecutor) bool {
		if each != idle {
			return false
		}
		if each.requests > 0 {
			each.lastUsed = time.Now()
		}
		if left := s.idleTimeout - time.Since(each.lastUsed); left > 0 {
			each.timer.Reset(left)
			return false
		}
		s.reclaimed++
		return true
	})
}

// destroy ends each client's executor for which selected returns true. It calls selected with the mutex locked.
func (s *Server) destroy(selected func(*clientExecutor) bool) {
	var ended []*clientExecutor
	inUse := map[*executor.Node]bool{}
	s.mutex.Lock()
	for id, each := range s.executors {
		if !selected(each) {
			inUse[each.lease.Shared()] = true
			continue
		}
		delete(s.executors, id)
		if ended = append(ended, each); each.timer != nil {
			each.timer.Stop()
		}
	}
	s.mutex.Unlock()
	for _, each := range ended {
		if each.DisposeAll(); !inUse[each.lease.Shared()] {
			s.factory.Discard(each.lease)
		}
		_ = each.lease.Close() // It never fails.
	}
}

func noExecutor(id string) error {
	return tfcode.FailedPrecondition.Errorf(
		"No executor found for ID %q: it was disposed or reclaimed, or the worker has restarted", id)
}

// use runs a request on the executor with this ID, which is not reclaimed meanwhile. If the request fails with
// FailedPrecondition, the shared executor underneath is broken, so every client's executor on top of it is
// destroyed.
func (s *Server) use(id string, request func(*clientExecutor) error) error {
	s.mutex.Lock()
	found := s.executors[id]
	if found != nil {
		found.requests++
	}
	s.mutex.Unlock()
	if found == nil {
		return noExecutor(id)
	}
	err := request(found)
	s.mutex.Lock()
	found.requests, found.lastUsed = found.requests-1, time.Now()
	alive := s.executors[id] == found
	s.mutex.Unlock()
	switch {
	case err != nil && !alive:
		return noExecutor(id)
	case tfcode.Of(err) == tfcode.FailedPrecondition:
		s.destroy(func(each *clientExecutor) bool { return each.lease.Shared() == found.lease.Shared() })
	}
	return err
}
