//go:build cgo

// Command tfplasma-worker runs TensorFlow Federated computations for remote clients, in place of
// TFF's worker_binary, whose flags it takes.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/privatestore"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfrun"
	"github.com/tfplasma/tfplasma/go/internal/text/printable"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

// How long the requests under way get to end, after a signal.
const gracePeriod = 5 * time.Second

func main() {
	signal.Ignore(syscall.SIGPIPE) // Whoever reads the log may leave first.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25) // The heap is mostly dead messages, which are large and cost nothing to scan.
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends it at once.
	if err := run(ctx, parseFlags()); err != nil {
		fmt.Fprintln(os.Stderr, "tfplasma-worker:", printable.Text(err.Error()))
		os.Exit(1)
	}
}

func run(ctx context.Context, f flags) error {
	options, err := f.serverOptions()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(f.host, strconv.Itoa(f.port)))
	if err != nil {
		return err
	}
	socket := f.socket
	if f.memory > 0 {
		embedded, err := store.Start(store.Config{Socket: socket, Capacity: f.memory})
		if err != nil {
			return err
		}
		defer embedded.Close()
	} else if socket == "" {
		if socket, err = privatestore.DefaultSocket(); err != nil {
			return err
		}
	}
	client, err := plasma.Connect(ctx, socket)
	if err != nil {
		return err
	}
	defer client.Close()
	tfrun.SetCacheLimit(f.graphCache)
	factory := federated.NewLocalFactory(federated.StackConfig{
		ServerDevice: f.serverDevice, ClientDevices: f.clientDevices, Store: client, Concurrency: max(f.concurrency, 0),
	})
	defer factory.Close()

	server := federated.NewServer(factory, federated.ServerConfig{IdleTimeout: f.idleTimeout, Options: append(options, grpc.UnaryInterceptor(measureRequest))})
	healthy := health.NewServer()
	healthy.SetServingStatus(tffwire.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, healthy)
	if err := serveMetrics(f.httpAddress, server); err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	if address := listener.Addr().(*net.TCPAddr); !address.IP.IsLoopback() && f.clientCA == "" {
		slog.Warn("anyone who can reach this address can read and write this user's files: see --tls-client-ca", "address", address)
	}
	slog.Info("worker ready", "address", listener.Addr(), "socket", socket)

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	healthy.Shutdown()
	defer time.AfterFunc(gracePeriod, server.Stop).Stop()
	server.GracefulStop()
	return err
}
