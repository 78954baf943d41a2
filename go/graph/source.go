//go:build cgo

package graph

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// A read waits this long at a time. Stopping between two waits loses nothing, whereas cancelling a
// step could drop an element that it had just taken.
const waitSlice = 100 * time.Millisecond

// ErrEndOfEpoch is what Prefetch.Step returns between two epochs, if PrefetchConfig.Epochs is set.
var ErrEndOfEpoch = errors.New(wire.EndOfEpoch)

// A Source is what a Prefetcher reads.
type Source struct {
	// build adds the operations that read. A queue's take gets takeAttrs.
	build   func(scope *op.Scope, takeAttrs attrs) reader
	timeout time.Duration
}

// A reader is a Source in one graph.
type reader struct {
	values []tf.Output
	wait   *tf.Operation // This is the operation that waits in the store.
	id     tf.Output
	ids    <-chan plasma.ObjectID // It is nil for a queue.
}

// FromObjects returns a Source of the objects that ids names, in order, until ids is closed. Each object
// has a tensor for each of the components. The Source has no epochs.
func FromObjects(ids <-chan plasma.ObjectID, components []Component, options ReadOptions) Source {
	timeout := options.Timeout
	options.Timeout = waitSlice
	return Source{timeout: timeout, build: func(scope *op.Scope, _ attrs) reader {
		if ids == nil || len(components) == 0 {
			refuse(scope, "FromObjects", "it needs a channel of ids, and at least one component")
			return reader{}
		}
		id := IDPlaceholder(scope)
		values := PlasmaToTensors(scope, id, components, options)
		return reader{values, values[0].Op, id, ids}
	}}
}

// FromStagingArea returns a Source that takes the area's elements, until it is closed and empty. The
// area must be in a store, or NewPrefetcher leaves tf.Unimplemented in its scope.
func FromStagingArea(area *StagingArea) Source {
	return Source{timeout: area.config.Timeout, build: func(scope *op.Scope, takeAttrs attrs) reader {
		if area.config.Home.session {
			needsStore(scope, "FromStagingArea")
		}
		takeAttrs["dtypes"] = dtypesOf(area.stored)
		taken := area.add(scope, "PlasmaUnstage", takeAttrs, area.handle())
		// An element of an area on a GPU goes to the host only if it is prepared there.
		return reader{values: area.element(scope.WithDevice(""), taken), wait: taken}
	}}
}

// FromBarrier returns a Source that takes batches of batchSize keys, until the barrier is closed and has
// no key left, complete or not. Each batch is its keys and then its values, and the last may be smaller.
// The barrier must be in a store, or NewPrefetcher leaves tf.Unimplemented in its scope.
func FromBarrier(barrier *Barrier, batchSize int32) Source {
	return Source{timeout: barrier.config.Timeout, build: func(scope *op.Scope, takeAttrs attrs) reader {
		if barrier.config.Home.session {
			needsStore(scope, "FromBarrier")
		}
		if batchSize < 1 {
			refuse(scope, "FromBarrier", "the batch size must be at least 1, not %d", batchSize)
		}
		takeAttrs["wait_for_incomplete"] = true
		batch, taken := barrier.take(scope, op.Const(scope, batchSize), true, takeAttrs)
		return reader{values: slices.Concat([]tf.Output{batch.Keys}, batch.Values), wait: taken}
	}}
}

func (s Source) newReader(scope *op.Scope, epochs bool) reader {
	takeAttrs := attrs{"timeout_ms": milliseconds(waitSlice)}
	if epochs {
		takeAttrs["epoch_reader"] = rand.Int64() | 1
	}
	return s.build(scope, takeAttrs)
}

// readNext runs stage for one element. It returns ErrEndOfEpoch in place of an element, and io.EOF at the
// source's end or once stop is done.
func (r reader) readNext(stop context.Context, session *tf.Session, stage *tf.Operation, timeout time.Duration) error {
	feeds := map[tf.Output]*tf.Tensor{}
	if r.ids != nil {
		select {
		case <-stop.Done():
			return io.EOF
		case id, open := <-r.ids:
			if !open {
				return io.EOF
			}
			tensor, err := IDTensor(id)
			if err != nil {
				return err
			}
			defer tensor.Close()
			feeds[r.id] = tensor
		}
	}
	for start, warned := time.Now(), false; ; {
		_, err := session.Run(feeds, nil, []*tf.Operation{stage})
		switch {
		case r.waitEndedWith(err, tf.OutOfRange) && strings.HasPrefix(err.Error(), wire.EndOfEpoch):
			return ErrEndOfEpoch
		case r.waitEndedWith(err, tf.OutOfRange):
			return io.EOF
		case !r.waitEndedWith(err, tf.DeadlineExceeded), timeout != 0 && time.Since(start) >= timeout:
			return err
		case stop.Err() != nil:
			return io.EOF
		case !warned && time.Since(start) > wire.LongWaitSeconds*time.Second:
			// The store sees only short waits, so it cannot tell that this one is long.
			warned = true
			cause, _, _ := strings.Cut(err.Error(), "\n")
			slog.Warn("tfplasma: a Prefetcher is still waiting. Check that every producer is running.",
				"seconds", wire.LongWaitSeconds, "cause", cause)
		}
	}
}

// waitEndedWith tells the source's errors from those of the same code that preprocessing may give.
// TensorFlow names the node only in the text.
func (r reader) waitEndedWith(err error, code tf.Code) bool {
	return errors.Is(err, code) && strings.Contains(err.Error(), "{{node "+r.wait.Name()+"}}")
}
