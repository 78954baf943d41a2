//go:build cgo

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tfplasma/tfplasma/go/internal/serving"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// drainLimit is how long the calls that are waiting get after SIGINT or SIGTERM.
const drainLimit = 30 * time.Second

var (
	batchRows = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "tfplasma_serve_batch_rows", Help: "The rows in each batch.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 11),
	})
	batchSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tfplasma_serve_batch_seconds", Help: "The time that batches took to run and answer.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
	}, []string{"result"})
	reloads = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tfplasma_serve_reloads_total", Help: "Attempts to load the model again.",
	}, []string{"result"})
)

func resultOf(err error) string {
	if err != nil {
		return "failed"
	}
	return "ok"
}

type server struct {
	flags
	service   *plasma.Service
	ownsStore bool

	mu    sync.Mutex // It is held while a batch uses the model.
	model *serving.Model
}

// load loads and warms up the model, and only then puts it in the place of the earlier one.
func (s *server) load() error {
	model, err := serving.Load(s.folder, s.signature, s.maxBatch)
	if err != nil {
		return fmt.Errorf("cannot load %s: %w", s.folder, err)
	}
	slog.Info("loaded", "folder", model.Folder)
	s.mu.Lock()
	model, s.model = s.model, model
	s.mu.Unlock()
	if model != nil {
		model.Close()
	}
	return nil
}

func (s *server) reloadOn(signals <-chan os.Signal) {
	for range signals {
		err := s.load()
		if reloads.WithLabelValues(resultOf(err)).Inc(); err != nil {
			slog.Error("the earlier model stays", "error", err)
		} else {
			slog.Info("reloaded", "model", s.folder)
		}
	}
}

// serve answers calls until stopping is done, and then those that are waiting.
func (s *server) serve(stopping context.Context) error {
	if err := s.answerAll(stopping, s.maxWait); stopping.Err() == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	if !s.ownsStore {
		return s.answerWaiting(ctx)
	}
	if err := s.service.Close(ctx); err != nil {
		return err
	}
	return s.answerAll(ctx, 0)
}

// answerAll answers batches until ctx ends, or the service is closed and has no calls left.
func (s *server) answerAll(ctx context.Context, maxWait time.Duration) error {
	for batch, err := range s.service.WholeCalls(ctx, s.maxBatch, maxWait) {
		if err != nil {
			return err
		}
		s.answer(batch)
	}
	return nil
}

// answerWaiting answers batches until no call is waiting, and leaves the service open for other servers.
func (s *server) answerWaiting(ctx context.Context) error {
	for {
		if waiting, err := s.service.Waiting(ctx); err != nil || waiting == 0 {
			return err
		}
		// Another server may take those calls first, so this wait must not last.
		briefly, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		err := s.answerAll(briefly, 0)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}

func (s *server) answer(batch *plasma.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, start, replied := context.Background(), time.Now(), false
	err := s.model.Run(ctx, batch, func(outputs map[string]plasma.Tensor) error {
		if replied = true; len(outputs) == 1 {
			return batch.Reply(ctx, slices.Collect(maps.Values(outputs))...)
		}
		return batch.ReplyNamed(ctx, outputs)
	})
	if err != nil && !replied {
		_ = batch.Fail(ctx, err) // If the store has gone, the next take says so.
	}
	batchRows.Observe(float64(batch.Rows()))
	batchSeconds.WithLabelValues(resultOf(err)).Observe(time.Since(start).Seconds())
}
