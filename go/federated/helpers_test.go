//go:build cgo

package federated_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedgraph"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/tf"
)

var (
	addOne = fedgraph.Plus(1)
	add    = fedgraph.Op("(<a=int32,b=int32> -> int32)", "AddV2", tf.Int32)
	ten    = fedgraph.Function("( -> int32)", func(g *fedgraph.Graph, _ []string) []string {
		return []string{g.Const(10)}
	})
	// appendDigit(a, b) is 10*a + b, so its result shows in which order a fold met its items.
	appendDigit = fedgraph.Function("(<int32,int32> -> int32)", func(g *fedgraph.Graph, in []string) []string {
		ints := fedgraph.Attrs{"T": tf.Int32}
		return []string{g.Add("AddV2", ints, g.Add("Mul", ints, in[0], g.Const(10)), in[1])}
	})
	waitForEver = fedgraph.Function("( -> int32)", func(g *fedgraph.Graph, _ []string) []string {
		types := fedgraph.Attrs{"component_types": []tf.DataType{tf.Int32}}
		return []string{g.Add("QueueDequeueV2", types, g.Add("FIFOQueueV2", types))}
	})
)

var message = fedtest.Message

func leaf() federated.Executor {
	return check.Must(federated.NewTensorFlowExecutor(federated.TensorFlowConfig{}))
}

func localFactory(t testing.TB, config federated.StackConfig) *federated.Factory {
	factory := federated.NewLocalFactory(config)
	t.Cleanup(factory.Close)
	return factory
}

func clients(count int) federated.Cardinalities {
	return federated.Cardinalities{federated.AtClients: count}
}

func local(t testing.TB, config federated.StackConfig, count int) fedtest.Driver {
	return fedtest.Drive(t, check.Must(localFactory(t, config).Executor(t.Context(), clients(count))))
}

func invoke(t *testing.T, factory *federated.Factory, function federated.Value, argument any) federated.Value {
	t.Helper()
	result, err := federated.Invoke(t.Context(), factory, function, argument)
	check.OK(t, err)
	return result
}

func invokeLocally(t *testing.T, function federated.Value, argument any) string {
	t.Helper()
	return fedtest.Show(invoke(t, localFactory(t, federated.StackConfig{}), function, argument))
}

func typeOf(value federated.Value) string { return check.Must(federated.TypeOf(value)).String() }

// A tracer counts what reaches an executor.
type tracer struct {
	federated.Executor
	// before, if set, is called first in each Create method, which fails with its error.
	before                func() error
	created, live, closes atomic.Int64
}

func (e *tracer) trace(create func() (federated.ValueID, error)) (id federated.ValueID, err error) {
	if e.created.Add(1); e.before != nil {
		if err := e.before(); err != nil {
			return 0, err
		}
	}
	if id, err = create(); err == nil {
		e.live.Add(1)
	}
	return id, err
}

func (e *tracer) CreateValue(ctx context.Context, value federated.Value) (federated.ValueID, error) {
	return e.trace(func() (federated.ValueID, error) { return e.Executor.CreateValue(ctx, value) })
}

func (e *tracer) CreateCall(ctx context.Context, function, argument federated.ValueID) (federated.ValueID, error) {
	return e.trace(func() (federated.ValueID, error) { return e.Executor.CreateCall(ctx, function, argument) })
}

func (e *tracer) CreateStruct(ctx context.Context, elements ...federated.ValueID) (federated.ValueID, error) {
	return e.trace(func() (federated.ValueID, error) { return e.Executor.CreateStruct(ctx, elements...) })
}

func (e *tracer) CreateSelection(ctx context.Context, source federated.ValueID, index int) (federated.ValueID, error) {
	return e.trace(func() (federated.ValueID, error) { return e.Executor.CreateSelection(ctx, source, index) })
}

func (e *tracer) Dispose(id federated.ValueID) error {
	e.live.Add(-1)
	return e.Executor.Dispose(id)
}

func (e *tracer) Close() error {
	e.closes.Add(1)
	return e.Executor.Close()
}

// asLeaf returns a configuration that has the tracer as its only leaf, so the stack must have one device.
func (e *tracer) asLeaf() federated.StackConfig {
	return federated.StackConfig{Leaf: func(federated.TensorFlowConfig) (federated.Executor, error) { return e, nil }}
}

func factoryOf(executor federated.Executor) *federated.Factory {
	return federated.NewFactory(func(context.Context, federated.Cardinalities) (federated.Executor, error) {
		return executor, nil
	})
}

// served is a running server, with a connection to it.
type served struct {
	*federated.Server
	connection *grpc.ClientConn
	t          testing.TB
}

func serve(t testing.TB, factory *federated.Factory, config federated.ServerConfig) served {
	server, listener := federated.NewServer(factory, config), check.Must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	connection := check.Must(grpc.NewClient("passthrough:///"+listener.Addr().String(), plain))
	t.Cleanup(func() { _ = connection.Close() })
	return served{server, connection, t}
}

func serveLocal(t testing.TB) served {
	return serve(t, localFactory(t, federated.StackConfig{}), federated.ServerConfig{})
}

func (s served) executor(count int) fedtest.Driver {
	return fedtest.Drive(s.t, check.Must(federated.NewRemoteExecutor(s.t.Context(), s.connection, clients(count))))
}
