//go:build cgo

package graph

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// A read waits this long at a time. Stopping between two waits loses nothing, whereas cancelling a
// step could drop an element that it had just taken.
const waitSlice = 100 * time.Millisecond

// A Source is what a Prefetcher reads.
type Source struct {
	build   func(*op.Scope) reader
	timeout time.Duration
}

// A reader is a Source in one graph.
type reader struct {
	values []tf.Output
	wait   *tf.Operation // The one that waits in the store.
	id     tf.Output
	ids    <-chan plasma.ObjectID // Nil for a queue.
}

// FromObjects reads the objects that ids names, in order, until it is closed.
func FromObjects(ids <-chan plasma.ObjectID, components []Component, options ReadOptions) Source {
	timeout := options.Timeout
	options.Timeout = waitSlice
	return Source{timeout: timeout, build: func(scope *op.Scope) reader {
		if ids == nil || len(components) == 0 {
			refuse(scope, "FromObjects", "it needs a channel of ids, and at least one component")
			return reader{}
		}
		id := IDPlaceholder(scope)
		values := PlasmaToTensors(scope, id, components, options)
		return reader{values, values[0].Op, id, ids}
	}}
}

// FromStagingArea takes the elements of an area in a store, until it is closed and empty.
func FromStagingArea(area *StagingArea) Source {
	return Source{timeout: area.config.Timeout, build: func(scope *op.Scope) reader {
		if area.config.Home.session {
			needsStore(scope, "FromStagingArea")
		}
		taken := area.unstage(scope, waitSlice)
		return reader{values: area.element(scope, taken), wait: taken}
	}}
}

// FromBarrier takes batches from a barrier in a store, until it is closed and empty. Each is its
// keys and then its values, and the last may be smaller.
func FromBarrier(barrier *Barrier, batchSize int32) Source {
	return Source{timeout: barrier.config.Timeout, build: func(scope *op.Scope) reader {
		if barrier.config.Home.session {
			needsStore(scope, "FromBarrier")
		}
		if batchSize < 1 {
			refuse(scope, "FromBarrier", "the batch size must be at least 1, not %d", batchSize)
		}
		batch, taken := barrier.take(scope, op.Const(scope, batchSize), true, waitSlice)
		return reader{values: slices.Concat([]tf.Output{batch.Keys}, batch.Values), wait: taken}
	}}
}

// readNext runs stage for one element. It returns io.EOF at the source's end, or once stop is done.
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
	for start := time.Now(); ; {
		_, err := session.Run(feeds, nil, []*tf.Operation{stage})
		switch {
		case r.waitEndedWith(err, tf.OutOfRange):
			return io.EOF
		case !r.waitEndedWith(err, tf.DeadlineExceeded), timeout != 0 && time.Since(start) >= timeout:
			return err
		case stop.Err() != nil:
			return io.EOF
		}
	}
}

// waitEndedWith tells the source's errors from those of the same code that preprocessing may give.
// TensorFlow names the node only in the text.
func (r reader) waitEndedWith(err error, code tf.Code) bool {
	return errors.Is(err, code) && strings.Contains(err.Error(), "{{node "+r.wait.Name()+"}}")
}
