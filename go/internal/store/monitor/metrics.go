package monitor

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
)

// A Source returns a report of a store, or an error if the context ends first. It is a prometheus.Collector.
type Source func(context.Context) (stats.Store, error)

func (s Source) report() (stats.Store, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return s(ctx)
}

// Health returns an error unless the store reports in time.
func (s Source) Health() error {
	_, err := s.report()
	return err
}

// Describe describes no metric in advance, because queues come and go.
func (Source) Describe(chan<- *prometheus.Desc) {}

// Collect turns one report into metrics.
func (s Source) Collect(metrics chan<- prometheus.Metric) {
	store, err := s.report()
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	add := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("tfplasma_"+name, help, nil, labels), kind, value)
	}
	addGauge := func(name, help string, value int64) { add(gauge, name, help, float64(value), nil) }
	addCounter := func(name, help string, value int64) { add(counter, name, help, float64(value), nil) }
	addGauge("capacity_bytes", "The most that objects and elements may take.", store.Capacity)
	addGauge("used_bytes", "What objects and elements take.", store.Used)
	addGauge("evictable_bytes", "Used by objects that are neither held nor pinned.", store.Evictable)
	addGauge("spilled_bytes", "The objects that are only on the disk.", store.Spilled)
	addGauge("staged_bytes", "Used by what is in staging areas and barriers.", store.Staged)
	addGauge("resident_bytes", "Shared memory taken from the system, used or kept for reuse.", store.Resident)
	addGauge("locked_bytes", "Resident memory that is kept in place for GPUs.", store.PageLocked)
	addGauge("objects", "Objects, sealed or not.", int64(store.Objects))
	addGauge("connections", "Connections of clients.", int64(store.Connections))
	addCounter("writes_total", "Objects and elements created.", store.Writes)
	addCounter("written_bytes_total", "Their bytes.", store.WrittenBytes)
	addCounter("reads_total", "Objects and elements handed to readers.", store.Reads)
	addCounter("read_bytes_total", "Their bytes.", store.ReadBytes)
	addCounter("evictions_total", "Objects evicted.", store.Evictions)
	addCounter("refusals_total", "Creates that found no room.", store.Refusals)
	for _, q := range store.Queues {
		queue := prometheus.Labels{"queue": q.Name}
		add(gauge, "queue_ready", "Elements that can be taken.", float64(q.Ready), queue)
		add(gauge, "queue_incomplete", "A barrier's keys that lack a component.", float64(q.Incomplete), queue)
		add(counter, "queue_expired_total", "A barrier's keys that expired incomplete.", float64(q.Expired), queue)
		add(gauge, "queue_capacity", "An area's most elements, or 0 for no limit.", float64(q.Capacity), queue)
		for name, side := range map[string]stats.Side{"writers": q.Writers, "readers": q.Readers} {
			labels := prometheus.Labels{"queue": q.Name, "side": name}
			add(counter, "queue_elements_total", "Elements or rows written and taken.", float64(side.Elements), labels)
			add(counter, "queue_wait_seconds_total", "Time for which at least one of this side waited.",
				side.WaitSeconds, labels)
		}
	}
}
