//go:build cgo

package main

import (
	"context"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/federated/tfrun"
)

const metricPrefix = "tfplasma_worker_"

var requestSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
	Name:    metricPrefix + "request_seconds",
	Help:    "The time that requests took.",
	Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
}, []string{"method", "code"})

func measureRequest(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	start := time.Now()
	reply, err := handle(ctx, request)
	method, code := path.Base(info.FullMethod), status.Code(err).String()
	requestSeconds.WithLabelValues(method, code).Observe(time.Since(start).Seconds())
	return reply, err
}

type collector struct{ server *federated.Server }

func (c collector) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, descriptions)
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	add := func(kind prometheus.ValueType, name, help string, value int64) {
		description := prometheus.NewDesc(metricPrefix+name, help, nil, nil)
		metrics <- prometheus.MustNewConstMetric(description, kind, float64(value))
	}
	stats := c.server.Stats()
	add(prometheus.GaugeValue, "executors", "Executors that clients hold.", stats.Executors)
	add(prometheus.GaugeValue, "values", "Values that clients hold.", stats.Values)
	add(prometheus.CounterValue, "reclaimed_executors_total", "Executors that were idle for too long.", stats.Reclaimed)
	graphs, hits, misses := tfrun.CacheStats()
	add(prometheus.GaugeValue, "graphs", "Graphs in the cache.", int64(graphs))
	add(prometheus.CounterValue, "graph_hits_total", "TensorFlow calls whose graph was in the cache.", hits)
	add(prometheus.CounterValue, "graph_misses_total", "TensorFlow calls that loaded their graph.", misses)
}
