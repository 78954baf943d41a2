// Package monitor serves a store's Prometheus metrics, a health check and pprof over HTTP.
package monitor

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
)

const reportTimeout = 2 * time.Second

// A Source returns a report of the store, or an error if the context ends first.
type Source func(context.Context) (stats.Store, error)

func (s Source) report() (stats.Store, error) {
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	return s(ctx)
}

// FlagHelp describes the flag that gives Listen its address.
const FlagHelp = "serve /metrics, /healthz and /debug/pprof at this `port` of loopback, or at HOST:PORT"

// Listen opens a TCP listener at address, which is HOST:PORT or a port alone. A port alone listens on
// loopback.
func Listen(address string) (net.Listener, error) {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	return net.Listen("tcp", address)
}

// Serve answers HTTP requests from listener. It returns an error when the listener is closed or fails.
func Serve(listener net.Listener, source Source) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{source}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if _, err := source.report(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("/debug/pprof/", pprof.Index)
	routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
	routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "/metrics\n/healthz\n/debug/pprof/")
	})
	server := http.Server{
		Handler:           routes,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	// Anyone on the machine can connect here. The limit keeps them from using up the descriptors that the
	// store's clients need.
	return server.Serve(netutil.LimitListener(listener, 16))
}
