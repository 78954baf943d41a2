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
	// Epochs makes Step return ErrEndOfEpoch at the end of each epoch of a staging area or a barrier.
	// Without it, Step reads on across them.
	Epochs bool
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

// NewPrefetcher returns a Prefetcher that reads and prepares on the CPU, and stages on the scope's device.
// It leaves tf.InvalidArgument in the scope if config has no Source, or a negative Depth.
func NewPrefetcher(scope *op.Scope, config PrefetchConfig) *Prefetcher {
	scope = scope.SubScope("prefetch")
	p := &Prefetcher{timeout: config.Source.timeout, depth: cmp.Or(config.Depth, 2)}
	if config.Source.build == nil || config.Depth < 0 {
		refuse(scope, "Prefetcher", "it needs a Source, and a Depth that is not negative")
		return p
	}
	host := onHost(scope)
	p.reader = config.Source.newReader(host, config.Epochs)
	values := p.reader.values
	if config.Prepare != nil && len(values) > 0 {
		values = config.Prepare(host.SubScope("prepare"), values)
	}
	// A Prefetch counts the elements in this area, so that none of its operations ever has to wait.
	componentOf := func(v tf.Output) Component { return Component{DType: v.DataType(), Shape: v.Shape()} }
	area := NewStagingArea(scope, StagingConfig{Home: InSession(), Components: collect(values, componentOf)})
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

	// slots has a token for each result that has been read or is being read, and that Step has not used up.
	slots chan struct{}
	// results has nil for each staged element, and ErrEndOfEpoch between epochs. It closes when reading ends.
	results chan error
	ending  error // This is why reading ended. It is set before results closes.
	current bool  // A step has begun the oldest staged element, and has not used it up.
}

// Start begins to read ahead in session, and returns the Prefetch, which the caller must close.
func (p *Prefetcher) Start(session *tf.Session) *Prefetch {
	stopped, stop := context.WithCancel(context.Background())
	run := &Prefetch{
		prefetcher: p, session: session, stop: stop,
		slots: make(chan struct{}, p.depth+1), results: make(chan error, p.depth+1),
	}
	go func() {
		defer close(run.results)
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
		p := r.prefetcher
		err := p.reader.readNext(stopped, r.session, p.stage, p.timeout)
		if err != nil && !errors.Is(err, ErrEndOfEpoch) {
			return err
		}
		r.results <- err
	}
}

// Step waits for the next element, and is a Session.RunContext in which Values are that element.
//
// After the last one it returns io.EOF, or the error that ended the reading. With PrefetchConfig.Epochs it
// returns ErrEndOfEpoch after each epoch, and runs nothing. A step that fails uses up its element, unless
// ctx ended it: then the next step gets the same one.
func (r *Prefetch) Step(
	ctx context.Context, feeds map[tf.Output]*tf.Tensor, fetches []tf.Output, targets []*tf.Operation,
) ([]*tf.Tensor, error) {
	if !r.current {
		select {
		case endOfEpoch, reading := <-r.results:
			if !reading {
				return nil, r.ending
			}
			if endOfEpoch != nil {
				<-r.slots
				return nil, endOfEpoch
			}
			r.current = true
		case <-ctx.Done():
			return r.session.RunContext(ctx, nil, nil, nil) // This runs nothing, and words the error.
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
	for endOfEpoch := range r.results {
		if endOfEpoch == nil {
			dropped++
		}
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
