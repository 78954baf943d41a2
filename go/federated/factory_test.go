//go:build cgo

package federated_test

import (
	"context"
	"errors"
	"testing"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedgraph"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/tf"
)

func TestUnplacedFactoryRejectsCardinalities(t *testing.T) {
	factory := federated.NewUnplacedFactory(federated.StackConfig{})
	defer factory.Close()
	check.Fails(t, check.ErrorOf(factory.Executor(t.Context(), clients(1))), tf.InvalidArgument, "no cardinalities")
	check.Equal(t, fedtest.Show(invoke(t, factory, addOne, 1)), "2")
}

func TestClientsTakeDevicesInTurnAndTheServerItsOwn(t *testing.T) {
	config, leaves := twoCPUs, map[string]*federated.SizingExecutor{}
	config.Leaf = func(config federated.TensorFlowConfig) (federated.Executor, error) {
		leaves[config.Device] = federated.NewSizingExecutor(check.Must(federated.NewTensorFlowExecutor(config)))
		return leaves[config.Device], nil
	}
	members := fedtest.Value([][]int{{0}, {0, 0}, {0}}, "{int32[?]}@CLIENTS")
	local(t, config, 3).Value([]any{members, fedtest.Value(true, "bool@SERVER"), 0.5})
	check.Equal(t, len(leaves), 4)
	requireHistory(t, leaves[""], "[{1 float64}]", "[]")
	requireHistory(t, leaves["/device:CPU:0"], "[{1 bool}]", "[]")
	requireHistory(t, leaves["/device:CPU:1"], "[{1 int32} {1 int32}]", "[]")
	requireHistory(t, leaves["/device:CPU:2"], "[{2 int32}]", "[]")
}

func TestCachingAndResolvingAreOptionalLayers(t *testing.T) {
	for caching, want := range map[bool]int64{false: 6, true: 3} {
		bottom := &tracer{Executor: leaf()}
		config := bottom.asLeaf()
		config.Caching, config.NoResolving = caching, true
		factory := federated.NewUnplacedFactory(config)
		invoke(t, factory, addOne, 1)
		invoke(t, factory, addOne, 1)
		check.Equal(t, bottom.created.Load(), want)
		_, err := federated.Invoke(t.Context(), factory, fedtest.Lambda("(int32 -> int32)", fedtest.X), 1)
		check.Fails(t, err, tf.InvalidArgument, "Lambda")
	}
}

func TestFactorySharesAnExecutorUntilItIsCleanedUp(t *testing.T) {
	var built []*tracer
	factory := federated.NewFactory(func(context.Context, federated.Cardinalities) (federated.Executor, error) {
		built = append(built, &tracer{Executor: leaf()})
		return built[len(built)-1], nil
	})
	get := func(count int) federated.Executor { return check.Must(factory.Executor(t.Context(), clients(count))) }
	held := get(1)
	check.OK(t, errors.Join(get(1).Close(), get(2).Close()))
	check.Equal(t, len(built), 2)
	factory.CleanUp(clients(1))
	check.Equal(t, built[0].closes.Load(), 0)
	check.OK(t, held.Close())
	factory.Close()
	check.Equal(t, []int64{built[0].closes.Load(), built[1].closes.Load()}, []int64{1, 1})
	check.Fails(t, check.ErrorOf(factory.Executor(t.Context(), nil)), nil, "closed")
}

func TestInvokeInfersCardinalitiesAndRestoresNames(t *testing.T) {
	var asked []int
	build := func(ctx context.Context, counts federated.Cardinalities) (federated.Executor, error) {
		asked = append(asked, counts[federated.AtClients])
		return federated.NewRemoteExecutor(ctx, serveLocal(t).connection, counts)
	}
	factory := federated.NewFactory(build)
	defer factory.Close()
	zip := fedtest.Lambda("(<{int32}@CLIENTS,{str}@CLIENTS> -> {<n=int32,s=str>}@CLIENTS)",
		fedtest.Apply("federated_zip_at_clients", fedtest.X))
	zipped := invoke(t, factory, zip, []any{[]int{1, 2}, []string{"a", "b"}})
	check.Equal(t, fedtest.Show(zipped), "{<n=1,s=a>,<n=2,s=b>}@clients")
	check.Equal(t, fedtest.Show(invoke(t, factory, ten, nil)), "10")
	check.Equal(t, asked, []int{2, 0})
	_, err := federated.Invoke(t.Context(), factory, zip, []any{[]int{1, 2}, []string{"a"}})
	check.Fails(t, err, tf.InvalidArgument, "for 2 and for 1 clients")
}

func TestInvokeRefusesWhatItCannotSerializeOrCall(t *testing.T) {
	factory := localFactory(t, federated.StackConfig{})
	for phrase, call := range map[string][2]any{
		"chan int": {addOne, make(chan int)}, "cannot take": {addOne, nil},
		"must be a function": {digits, 1}, "cannot invoke": {(*federated.TensorFlow)(nil), 1},
	} {
		err := check.ErrorOf(federated.Invoke(t.Context(), factory, call[0].(federated.Value), call[1]))
		check.Fails(t, err, tf.InvalidArgument, phrase)
	}
}

func TestInvokeLeavesNoValueAndDiscardsTheExecutorAfterAFailure(t *testing.T) {
	executor := &tracer{Executor: leaf()}
	factory := factoryOf(executor)
	invoke(t, factory, addOne, 1)
	check.Equal(t, []int64{executor.live.Load(), executor.closes.Load()}, []int64{0, 0})
	divide := fedgraph.Op("(<int32,int32> -> int32)", "Div", tf.Int32)
	_, err := federated.Invoke(t.Context(), factory, divide, []int{1, 0})
	check.Fails(t, err, tf.Internal, "division by zero")
	check.Equal(t, executor.closes.Load(), 1)
}
