// Package monitor serves a command's Prometheus metrics, a health check and pprof over HTTP. It also turns a store's
// reports into metrics.
package monitor

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"
)

// FlagHelp describes the flag --http, which gives Start its address.
const FlagHelp = "serve /metrics, /healthz and /debug/pprof at this `port` of loopback, or at HOST:PORT"

// Start serves HTTP in the background until the process ends, unless the address is empty. The address is HOST:PORT, or
// a port of loopback. /healthz fails whenever health does, and health may be nil. Start fails if it cannot listen.
func Start(address string, health func() error, metrics ...prometheus.Collector) error {
	if address == "" {
		return nil
	}
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	registry := prometheus.NewRegistry()
	process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})
	registry.MustRegister(append(metrics, process, collectors.NewGoCollector())...)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if health != nil {
			if err := health(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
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
	slog.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	// Anyone on the machine can connect here. The limit keeps them from using up the descriptors that the
	// store's clients need.
	go func() { slog.Error("metrics have stopped", "error", server.Serve(netutil.LimitListener(listener, 16))) }()
	return nil
}
