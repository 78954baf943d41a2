//go:build cgo

package graph

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// PrefetchConfig describes a Prefetcher.
type PrefetchConfig struct {
	Source Source
	// Prepare, if set, adds the preprocessing of one element, which then overlaps the steps too.
	Prepare func(scope *op.Scope, values []tf.Output) []tf.Output
	// Depth is how many elements are read ahead of the current step's. The default is 2.
	Depth int
}

// A Prefetcher reads from a store into a staging area on the compute device, while steps run.
type Prefetcher struct {
	// Values are the current element, for the step's subgraph to use.
	Values []tf.Output

	reader            reader
	timeout           time.Duration
	depth             int
	stage, pop, clear *tf.Operation
}

// NewPrefetcher reads and prepares on the CPU, and stages on the scope's device.
func NewPrefetcher(scope *op.Scope, config PrefetchConfig) *Prefetcher {
	scope = scope.SubScope("prefetch")
	p := &Prefetcher{timeout: config.Source.timeout, depth: cmp.Or(config.Depth, 2)}
	if config.Source.build == nil || config.Depth < 0 {
		refuse(scope, "Prefetcher", "it needs a Source, and a Depth that is not negative")
		return p
	}
	host := scope.WithDevice("/device:CPU:0")
	p.reader = config.Source.build(host)
	values := p.reader.values
	if config.Prepare != nil && len(values) > 0 {
		values = config.Prepare(host.SubScope("prepare"), values)
	}
	// TensorFlow's kernels cannot be cancelled, so a Prefetch counts, and never lets them wait.
	area := NewStagingArea(scope, StagingConfig{
		Home:       InSession(),
		Components: collect(values, func(v tf.Output) Component { return Component{DType: v.DataType(), Shape: v.Shape()} }),
	})
	p.stage, p.pop, p.clear = area.Put(scope, values...), area.unstage(scope, 0), area.Clear(scope)
	p.Values = area.Peek(scope, op.Const(scope, int32(0)))
	return p
}

// A Prefetch is a Prefetcher at work in one session, which can have one at a time.
// Step must not be called during another Step or Close.
type Prefetch struct {
	prefetcher *Prefetcher
	session    *tf.Session
	stop       context.CancelFunc

	slots   chan struct{} // One for each element that is staged or being read.
	staged  chan struct{} // One for each that no step has begun. Closed when reading has ended.
	ending  error         // Why it ended. Set before staged is closed.
	current bool          // Whether a step has begun the oldest.
}

// Start begins to read ahead. The Prefetch must be closed.
func (p *Prefetcher) Start(session *tf.Session) *Prefetch {
	stopped, stop := context.WithCancel(context.Background())
	run := &Prefetch{
		prefetcher: p, session: session, stop: stop,
		slots: make(chan struct{}, p.depth+1), staged: make(chan struct{}, p.depth+1),
	}
	go func() {
		defer close(run.staged)
		run.ending = run.readAhead(stopped)
	}()
	return run
}

func (r *Prefetch) readAhead(stopped context.Context) error {
	for {
		select {
		case r.slots <- struct{}{}:
		case <-stopped.Done():
		}
		if stopped.Err() != nil {
			return io.EOF
		}
		if err := r.prefetcher.reader.readNext(stopped, r.session, r.prefetcher.stage, r.prefetcher.timeout); err != nil {
			return err
		}
		r.staged <- struct{}{}
	}
}

// Step waits for the next element, and is a Session.RunContext in which Values are that element.
//
// After the last one it returns io.EOF, or the error that ended the reading. A step that fails uses
// up its element, unless ctx ended it: then the next step gets the same one.
func (r *Prefetch) Step(ctx context.Context, feeds map[tf.Output]*tf.Tensor, fetches []tf.Output, targets []*tf.Operation) ([]*tf.Tensor, error) {
	if !r.current {
		select {
		case _, r.current = <-r.staged:
		case <-ctx.Done():
			return r.session.RunContext(ctx, nil, nil, nil) // For its error.
		}
		if !r.current {
			return nil, r.ending
		}
	}
	results, err := r.session.RunContext(ctx, feeds, fetches, targets)
	if err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil, err
	}
	r.current = false
	// Only a closed session fails this, and then the next call reports it.
	_, _ = r.session.Run(nil, nil, []*tf.Operation{r.prefetcher.pop})
	<-r.slots
	return results, err
}

// Stop ends the reading, and loses nothing: Step goes on through what was read, up to io.EOF.
// It may be called at any time, from any goroutine.
func (r *Prefetch) Stop() { r.stop() }

// Close stops, and drops the elements that no step has used. It returns how many those were.
func (r *Prefetch) Close() (dropped int) {
	r.stop()
	for range r.staged {
		dropped++
	}
	if r.current {
		r.current = false
		dropped++
	}
	if dropped > 0 {
		_, _ = r.session.Run(nil, nil, []*tf.Operation{r.prefetcher.clear}) // A closed session is empty already.
	}
	return dropped
}
