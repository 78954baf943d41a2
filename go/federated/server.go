//go:build cgo

package federated

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/tf"
)

// ServerConfig describes a Server. All its fields are optional.
type ServerConfig struct {
	// IdleTimeout is how long an executor may go with no request before it is reclaimed, since
	// Python's client never disposes one. Such a client then starts its call again. The default is
	// 10 minutes, and a negative one is for ever.
	IdleTimeout time.Duration
	// Options follow the server's own, which allow messages of up to 2 GiB.
	Options []grpc.ServerOption
}

// A Server is a gRPC server with the service tensorflow_federated.v0.ExecutorGroup. Graphs can
// read and write files, so only trusted clients should reach it.
//
// Each GetExecutor gets an ID and values of its own, over the factory's executor for those
// cardinalities. When the last of them goes, the factory cleans that up.
type Server struct {
	grpc        *grpc.Server
	factory     *Factory
	idleTimeout time.Duration
	instance    string // So that no ID repeats after a restart.

	mutex              sync.Mutex
	sessions           map[string]*session
	started, reclaimed int64
}

// A session is what a client knows as an executor.
type session struct {
	lazy
	id    string
	lease *lease

	// The server's mutex guards these.
	requests int
	lastUsed time.Time
	timer    *time.Timer
}

// NewServer returns a server that is ready to Serve.
func NewServer(factory *Factory, config ServerConfig) *Server {
	options := []grpc.ServerOption{grpc.ForceServerCodecV2(tffwire.Codec{}), grpc.MaxRecvMsgSize(tffwire.MaxEncoding), grpc.WaitForHandlers(true)}
	s := &Server{
		grpc: grpc.NewServer(append(options, config.Options...)...), factory: factory,
		idleTimeout: cmp.Or(config.IdleTimeout, 10*time.Minute), instance: rand.Text(), sessions: map[string]*session{},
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

// ServerStats counts what a server's clients hold, and the executors that it has reclaimed.
type ServerStats struct{ Executors, Values, Reclaimed int64 }

// Stats returns the counts now.
func (s *Server) Stats() ServerStats {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	stats := ServerStats{Executors: int64(len(s.sessions)), Reclaimed: s.reclaimed}
	for _, each := range s.sessions {
		stats.Values += int64(each.size())
	}
	return stats
}

// Stop ends all requests, and disposes all executors.
func (s *Server) Stop() {
	s.grpc.Stop()
	s.destroy(func(*session) bool { return true })
}

// GracefulStop is a Stop that first waits for the requests under way.
func (s *Server) GracefulStop() {
	s.grpc.GracefulStop()
	s.Stop()
}

func (s *Server) open(ctx context.Context, cardinalities Cardinalities) (string, error) {
	l, err := s.factory.lease(ctx, cardinalities)
	if err != nil {
		return "", err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	opened := &session{lazy: lazy{child: l}, lease: l, lastUsed: time.Now()}
	opened.id = fmt.Sprintf("clients=%d/%s/%d", cardinalities[AtClients], s.instance, s.started)
	s.sessions[opened.id] = opened
	s.started++
	if s.idleTimeout > 0 {
		opened.timer = time.AfterFunc(s.idleTimeout, func() { s.reclaim(opened) })
	}
	return opened.id, nil
}

func (s *Server) reclaim(idle *session) {
	s.destroy(func(each *session) bool {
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

// destroy ends the sessions that doomed picks, under the mutex.
func (s *Server) destroy(doomed func(*session) bool) {
	var ended []*session
	inUse := map[*node]bool{}
	s.mutex.Lock()
	for id, each := range s.sessions {
		if !doomed(each) {
			inUse[each.lease.shared] = true
			continue
		}
		delete(s.sessions, id)
		if ended = append(ended, each); each.timer != nil {
			each.timer.Stop()
		}
	}
	s.mutex.Unlock()
	for _, each := range ended {
		if each.close(); !inUse[each.lease.shared] {
			s.factory.discard(each.lease)
		}
		_ = each.lease.Close() // It never fails.
	}
}

func noExecutor(id string) error {
	return tf.FailedPrecondition.Errorf("No executor found for ID %q: it was disposed or reclaimed, or the worker has restarted", id)
}

// use keeps a session from being reclaimed during a request. A stack that fails with
// FAILED_PRECONDITION is broken for all who share it.
func (s *Server) use(id string, request func(*session) error) error {
	s.mutex.Lock()
	found := s.sessions[id]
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
	alive := s.sessions[id] == found
	s.mutex.Unlock()
	switch {
	case err != nil && !alive:
		return noExecutor(id)
	case tf.CodeOf(err) == tf.FailedPrecondition:
		s.destroy(func(each *session) bool { return each.lease.shared == found.lease.shared })
	}
	return err
}
