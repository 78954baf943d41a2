//go:build cgo

// Package tftest runs graphs for tests.
package tftest

import (
	"context"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// Config is the serialized ConfigProto of a Rig's session. It has eight inter-op threads.
var Config = configWithThreads(8)

// configWithThreads serializes a ConfigProto that sets inter_op_parallelism_threads,
// use_per_session_threads and allow_soft_placement.
func configWithThreads(threads byte) []byte { return []byte{0x28, threads, 0x48, 1, 0x38, 1} }

// Feeds are the tensors that a run is fed.
type Feeds = map[tf.Output]*tf.Tensor

// A Rig is a session whose graph can still grow through Scope.
type Rig struct {
	*tf.Session
	Graph *tf.Graph
	Scope *op.Scope
	t     testing.TB
}

// NewRig makes a session for a new graph, which lasts until the test ends.
func NewRig(t testing.TB) *Rig { return RigFor(t, tf.NewGraph()) }

// RigFor is NewRig for an existing graph.
func RigFor(t testing.TB, graph *tf.Graph) *Rig { return newRig(t, graph, Config) }

// NewRigWithThreads is NewRig for a session with 1 to 127 inter-op threads.
func NewRigWithThreads(t testing.TB, threads byte) *Rig {
	return newRig(t, tf.NewGraph(), configWithThreads(threads))
}

// NewStrictRig is NewRig with soft placement off.
func NewStrictRig(t testing.TB) *Rig { return newRig(t, tf.NewGraph(), nil) }

func newRig(t testing.TB, graph *tf.Graph, config []byte) *Rig {
	session, err := tf.NewSession(graph, &tf.SessionOptions{Config: config})
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, session.Close()) })
	return &Rig{session, graph, op.NewScopeWithGraph(graph), t}
}

// Const adds a constant.
func (r *Rig) Const(value any) tf.Output { return op.Const(r.Scope, value) }

// Opaque adds a constant whose shape the graph does not know.
func (r *Rig) Opaque(value any) tf.Output {
	return op.PlaceholderWithDefault(r.Scope, r.Const(value), tf.Shape{})
}

// Try runs any mix of Outputs, slices of them, Operations and Feeds, and returns the outputs' values.
func (r *Rig) Try(ctx context.Context, parts ...any) (values []any, err error) {
	if err := r.Scope.Err(); err != nil {
		return nil, err
	}
	var feeds Feeds
	var fetches []tf.Output
	var targets []*tf.Operation
	for _, part := range parts {
		switch part := part.(type) {
		case Feeds:
			feeds = part
		case tf.Output:
			fetches = append(fetches, part)
		case []tf.Output:
			fetches = append(fetches, part...)
		default:
			targets = append(targets, part.(*tf.Operation))
		}
	}
	results, err := r.RunContext(ctx, feeds, fetches, targets)
	for _, result := range results {
		values = append(values, result.Value())
		result.Close()
	}
	return values, err
}

// Do is like Try, but fails the test on an error.
func (r *Rig) Do(parts ...any) []any {
	r.t.Helper()
	values, err := r.Try(r.t.Context(), parts...)
	check.OK(r.t, err)
	return values
}

// Gives runs outputs, an Output or a slice of them, and requires that their values are want.
func (r *Rig) Gives(outputs any, want ...any) {
	r.t.Helper()
	check.Equal(r.t, r.Do(outputs), want)
}

// Fails requires that running part, or building its graph, gives an error that matches target and has
// the phrases.
func (r *Rig) Fails(part any, target error, phrases ...string) {
	r.t.Helper()
	_, err := r.Try(r.t.Context(), part)
	check.Fails(r.t, err, target, phrases...)
}

// Blocked starts a run, and requires that it waits. The function that it returns waits for its end.
func (r *Rig) Blocked(ctx context.Context, parts ...any) func() ([]any, error) {
	r.t.Helper()
	var values []any
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		values, err = r.Try(ctx, parts...)
	}()
	select {
	case <-ended:
		r.t.Fatalf("the run did not wait, but gave %v, %v", values, err)
	case <-time.After(200 * time.Millisecond):
	}
	return func() ([]any, error) {
		<-ended
		return values, err
	}
}

// Cancel starts a run, requires that it waits, and cancels it. It returns the run's error, which must say so.
func (r *Rig) Cancel(part any, phrases ...string) error {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.t.Context())
	wait := r.Blocked(ctx, part)
	cancel()
	_, err := wait()
	check.Fails(r.t, err, context.Canceled, phrases...)
	return err
}

// Store starts a store, and returns its socket and a client.
func Store(t testing.TB) (string, *plasma.Client) {
	running := storetest.Start(t, store.Config{Capacity: 64 << 20})
	return running.Socket(), storetest.Connect(t, running)
}

// Holds returns how many holds there are on all the store's objects.
func Holds(t testing.TB, client *plasma.Client) (count int) {
	for _, info := range check.Must(client.List(t.Context())) {
		count += len(info.Holders)
	}
	return count
}
