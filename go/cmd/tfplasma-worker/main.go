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
	"github.com/tfplasma/tfplasma/go/internal/federated/service"
	"github.com/tfplasma/tfplasma/go/internal/federated/tfrun"
	"github.com/tfplasma/tfplasma/go/internal/store/monitor"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/privatestore"
	"github.com/tfplasma/tfplasma/go/internal/text/printable"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

// gracePeriod is how long the requests in progress get to finish after SIGINT or SIGTERM.
const gracePeriod = 5 * time.Second

func main() {
	// The worker must not die if the process that reads its log exits first.
	signal.Ignore(syscall.SIGPIPE)
	if os.Getenv("GOGC") == "" {
		// Collect garbage often. The heap is mostly used-up messages, which are large but have no pointers to
		// scan.
		debug.SetGCPercent(25)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	// Stop catching signals after the first, so that a second one ends the process at once.
	context.AfterFunc(ctx, stop)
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

	options = append(options, grpc.UnaryInterceptor(measureRequest))
	server := federated.NewServer(factory, federated.ServerConfig{IdleTimeout: f.idleTimeout, Options: options})
	healthy := health.NewServer()
	healthy.SetServingStatus(service.Name, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, healthy)
	if err := monitor.Start(f.httpAddress, nil, requestSeconds, collector{server}); err != nil {
		return err
	}
	if address := listener.Addr().(*net.TCPAddr); !address.IP.IsLoopback() && f.clientCA == "" {
		slog.Warn("anyone who can reach this address can read and write this user's files: see --tls-client-ca",
			"address", address)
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
