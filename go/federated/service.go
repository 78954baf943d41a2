//go:build cgo

package federated

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"

	"github.com/tfplasma/tfplasma/go/internal/federated/service"
)

// ServerConfig describes a [Server]. All its fields are optional.
type ServerConfig struct {
	// IdleTimeout is how long a client's executor may go without a request before the server reclaims it. TFF's
	// Python client never disposes an executor, and starts its call again if it finds its own gone. The default is
	// 10 minutes, and a negative timeout means never.
	IdleTimeout time.Duration
	// Options are applied after the server's own, which allow messages of up to 2 GiB.
	Options []grpc.ServerOption
}

// A Server is a gRPC server with the service tensorflow_federated.v0.ExecutorGroup. Graphs can read and write
// files, so only trusted clients should be able to reach it.
//
// Each GetExecutor request gets an ID and values of its own, on top of the factory's executor for those
// cardinalities. When the last client of that executor has gone, the factory drops it.
type Server service.Server

func (s *Server) internal() *service.Server { return (*service.Server)(s) }

// NewServer returns a server that offers the factory's executors, and is ready to Serve. Stopping it leaves the
// factory open.
func NewServer(factory *Factory, config ServerConfig) *Server {
	return (*Server)(service.NewServer(factory.internal(), service.Config(config)))
}

// RegisterService adds another service, such as gRPC's health checks, as grpc.Server's method does. Call it before
// Serve.
func (s *Server) RegisterService(description *grpc.ServiceDesc, implementation any) {
	s.internal().RegisterService(description, implementation)
}

// Serve accepts connections on the listener, and closes it at the end. It returns nil once the server is stopped,
// and an error if the listener fails or the server was already stopped.
func (s *Server) Serve(listener net.Listener) error { return s.internal().Serve(listener) }

// ServerStats has a server's counts.
type ServerStats struct {
	// Executors is the number of executors that clients have now.
	Executors int64
	// Values is the number of values in those executors.
	Values int64
	// Reclaimed is the number of executors that have been reclaimed for being idle.
	Reclaimed int64
}

// Stats returns the current counts.
func (s *Server) Stats() ServerStats { return ServerStats(s.internal().Stats()) }

// Stop cancels all requests, closes all connections, and disposes the executors of all clients.
func (s *Server) Stop() { s.internal().Stop() }

// GracefulStop refuses new requests, waits for those in progress, and then does what Stop does.
func (s *Server) GracefulStop() { s.internal().GracefulStop() }

// NewRemoteExecutor asks the worker at the other end of the connection for an executor with these cardinalities.
// The worker may be a [Server] or TFF's own. Closing the executor leaves the connection open. Once the worker has
// reclaimed the executor, its calls fail with tf.FailedPrecondition.
//
// NewRemoteExecutor refuses the same cardinalities as [Factory.Executor]. Any other error has the code of the gRPC
// status, such as tf.Unavailable if the worker cannot be reached.
func NewRemoteExecutor(
	ctx context.Context, connection grpc.ClientConnInterface, cardinalities Cardinalities,
) (Executor, error) {
	return service.NewRemoteExecutor(ctx, connection, cardinalities)
}
