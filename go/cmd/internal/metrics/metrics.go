// Package metrics serves a command's Prometheus metrics, a health check and pprof over HTTP.
package metrics

import (
	"fmt"
	"log/slog"
	"net/http"
	_ "net/http/pprof" // Importing it adds the routes under /debug/pprof.
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tfplasma/tfplasma/go/internal/store/monitor"
)

// FlagHelp describes the flag that gives Serve its address.
const FlagHelp = monitor.FlagHelp

// Serve starts an HTTP server in the background, unless the address is empty. It runs until the process ends. Serve
// fails if it cannot listen at the address.
func Serve(address string, collectors ...prometheus.Collector) error {
	if address == "" {
		return nil
	}
	listener, err := monitor.Listen(address)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	prometheus.MustRegister(collectors...)
	http.Handle("GET /metrics", promhttp.Handler())
	http.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	slog.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	web := http.Server{ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { slog.Error("metrics have stopped", "error", web.Serve(listener)) }()
	return nil
}
