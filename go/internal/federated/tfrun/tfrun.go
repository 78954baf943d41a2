//go:build cgo

// Package tfrun calls TensorFlow graphs as functions. A call takes a flat list of arguments and returns a flat
// list of results, and leaves no state for the next call. Datasets go in and out as serialized graphs. The package
// knows nothing of federated types. Its errors are InvalidArgument for an argument that does not fit, and Internal
// for any failure in TensorFlow.
package tfrun

import (
	"context"
	"crypto/rand"
	"crypto/sha256"

	"github.com/tfplasma/tfplasma/go/tf"
)

// A Function is a serialized graph, with the names of the tensors that are its parameters and results. InitOp and
// SessionToken are those of tffvalue.TensorFlow.
type Function struct {
	Graph []byte
	// Digest is the SHA-256 of Graph.
	Digest               [sha256.Size]byte
	InitOp, SessionToken string
	Parameters, Results  []Port
	Device               string
}

// A Port names a tensor of a graph.
type Port struct {
	Name string
	// Dataset says that the tensor is a dataset's variant.
	Dataset bool
}

// An Argument is normally one tensor, which for a dataset is its serialized graph. If Sliced, it is instead the
// dataset of the rows of Tensors, in batches of Batch rows unless that is 0.
type Argument struct {
	Tensors []*tf.Tensor
	Sliced  bool
	Batch   int64
}

func internalError(what string, err error) error {
	return tf.Internal.Errorf("TensorFlow cannot %s: %s", what, err.Error())
}

// call runs the function, with an argument for each parameter. The caller closes the results.
func (f *Function) call(ctx context.Context, arguments []Argument) ([]*tf.Tensor, error) {
	entry := lookUp(f, arguments)
	p, err := entry.load(f, arguments)
	if err != nil {
		return nil, err
	}
	feeds, err := p.feed(arguments)
	if err != nil {
		return nil, err
	}
	if p.token.Op != nil {
		token, err := tf.NewTensor(rand.Text())
		if err != nil {
			return nil, internalError("make a session token", err)
		}
		defer token.Close()
		feeds[p.token] = token
	}
	session, err := entry.takeSession()
	if err != nil {
		return nil, internalError("start a session", err)
	}
	// Closing the session cancels the run. No other call is using it.
	stop := context.AfterFunc(ctx, func() { _ = session.Close() })
	results, err := p.run(session, feeds)
	if stop() && err == nil && p.reusable && session.ClearResources() == nil {
		entry.keepSession(session)
	} else {
		_ = session.Close()
	}
	return results, err
}

func (p *program) feed(arguments []Argument) (map[tf.Output]*tf.Tensor, error) {
	feeds, next := make(map[tf.Output]*tf.Tensor, len(p.feeds)+1), 0
	for _, argument := range arguments {
		for _, tensor := range argument.Tensors {
			want, shape := p.feeds[next], tf.MakeShape(tensor.Shape()...)
			if tensor.DataType() != want.dtype || !want.shape.IsCompatibleWith(shape) {
				return nil, tf.InvalidArgument.Errorf("the graph's parameter %v takes %v%v, not %v%v",
					want.output, want.dtype, want.shape, tensor.DataType(), shape)
			}
			feeds[want.output] = tensor
			next++
		}
	}
	return feeds, nil
}

func (p *program) run(session *tf.Session, feeds map[tf.Output]*tf.Tensor) ([]*tf.Tensor, error) {
	if p.init != nil {
		if _, err := session.Run(feeds, nil, []*tf.Operation{p.init}); err != nil {
			return nil, internalError("initialize the graph", err)
		}
	}
	results, err := session.Run(feeds, p.fetches, nil)
	if err != nil {
		return nil, internalError("run the graph", err)
	}
	return results, nil
}

// Close closes each tensor.
func Close(tensors []*tf.Tensor) {
	for _, tensor := range tensors {
		tensor.Close()
	}
}
