//go:build cgo

package federated_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/federated/service"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/tf"
)

// send returns the reply's first field.
func (s served) send(method string, request *tfproto.Message) (tfproto.View, error) {
	var reply tfproto.View
	path := "/tensorflow_federated.v0.ExecutorGroup/" + method
	err := s.connection.Invoke(s.t.Context(), path, request, &reply, grpc.ForceCodecV2(service.Codec{}))
	if err != nil {
		return reply, service.FromStatus(s.t.Context(), err)
	}
	return reply.Child(1), nil
}

func cardinality(placement string, count int) *tfproto.Message {
	return message(1, message(1, message(1, placement), 2, count))
}

// open returns an ExecutorId.
func (s served) open(count int) *tfproto.Message {
	return message(1, check.Must(s.send("GetExecutor", cardinality("clients", count))).Text(1))
}

func ref(id string) *tfproto.Message { return message(1, id) }

func array(fields ...any) *tfproto.Message { return message(6, message(fields...)) }

func scalar(n int) *tfproto.Message { return array(1, 3, 6, message(1, n)) }

func TestServiceCallsFunctionsWithAndWithoutAnArgument(t *testing.T) {
	e := serveLocal(t).executor(0)
	e.Gives(e.Call(e.Value(ten), federated.NoArgument), "10")
	e.Gives(e.Call(e.Value(addOne), e.Value(10)), "11")
}

func TestServiceCreatesNamedStructsAndSelectsByIndex(t *testing.T) {
	s := serveLocal(t)
	id := s.open(0)
	computes := func(value tfproto.View, hint, want string) {
		reply := check.Must(s.send("Compute", message(1, ref(value.Text(1)), 2, id)))
		decoded, _, err := federated.Deserialize(reply.Data, fedtest.Type(hint))
		check.OK(t, err)
		check.Equal(t, fedtest.Show(decoded), want)
	}
	computes(check.Must(s.send("CreateValue", message(1, scalar(10), 2, id))), "", "10")
	computes(check.Must(s.send("CreateValue", message(1, scalar(20), 2, id))), "", "20")
	pair := message(1, message(1, "a", 2, ref("0")), 1, message(1, "b", 2, ref("1")), 3, id)
	computes(check.Must(s.send("CreateStruct", pair)), "<a=int32,b=int32>", "<a=10,b=20>")
	for index, want := range []string{"10", "20"} {
		computes(check.Must(s.send("CreateSelection", message(1, ref("2"), 3, index, 4, id))), "", want)
	}
}

func TestSelectionByName(t *testing.T) {
	e, pair := serveLocal(t).executor(0), fedtest.Type("<a=int32,b=int32>").(federated.StructType)
	value := fedtest.Value([]int{10, 20}, pair.String())
	for name, want := range map[string]string{"a": "10", "b": "20"} {
		e.Gives(e.Select(e.Value(value), check.Must(pair.Index(name))), want)
		check.Equal(t, fedtest.Show(value.(federated.Struct).Get(name)), want)
	}
	check.Fails(t, check.ErrorOf(pair.Index("c")), tf.NotFound, `"c"`)
}

func TestCreateValueReturnsWhileTheExecutorIsBlocked(t *testing.T) {
	released := make(chan error)
	blocked := &tracer{Executor: leaf(), before: func() error { return <-released }}
	e := serve(t, factoryOf(blocked), federated.ServerConfig{}).executor(0)
	id := e.Value(10)
	check.Equal(t, blocked.live.Load(), 0)
	close(released)
	e.Gives(id, "10")
}

func TestDisposeForgetsAValueAndDoesNotCleanUp(t *testing.T) {
	child := &tracer{Executor: leaf()}
	e := serve(t, factoryOf(child), federated.ServerConfig{}).executor(0)
	id := e.Value(10.0)
	e.Gives(id, "10")
	check.OK(t, e.Dispose(id))
	check.Fails(t, check.ErrorOf(e.Compute(t.Context(), id)), tf.NotFound)
	check.Equal(t, []int64{child.live.Load(), child.closes.Load()}, []int64{0, 0})
}

func TestDisposeSkipsWhatIsNotANumberOrNotAnExecutor(t *testing.T) {
	s := serveLocal(t)
	id := s.open(0)
	check.Must(s.send("CreateValue", message(1, scalar(10), 2, id)))
	check.Must(s.send("Dispose", message(1, ref("0"), 2, ref("no executor"))))
	check.Must(s.send("DisposeExecutor", message(1, ref("no executor"))))
	check.Equal(t, s.Stats(), federated.ServerStats{Executors: 1, Values: 1})
	check.Must(s.send("Dispose", message(1, ref("x"), 1, ref("0"), 2, id)))
	check.Equal(t, s.Stats(), federated.ServerStats{Executors: 1})
	check.Fails(t, check.ErrorOf(s.send("Dispose", message(1, ref("0"), 2, id))), tf.NotFound)
}

func TestFailedPreconditionDestroysTheExecutor(t *testing.T) {
	broken := &tracer{Executor: leaf(), before: func() error { return tf.FailedPrecondition.Errorf("it broke") }}
	s := serve(t, factoryOf(broken), federated.ServerConfig{})
	e, other := s.executor(0), s.executor(0)
	check.Fails(t, check.ErrorOf(e.Compute(t.Context(), e.Value(10))), tf.FailedPrecondition, "it broke")
	for _, each := range []fedtest.Driver{e, other} {
		check.Fails(t, check.ErrorOf(each.CreateValue(t.Context(), ten)), tf.FailedPrecondition, "No executor found")
	}
	check.Equal(t, broken.closes.Load(), 1)
}

func TestLastDisposeExecutorCleansUpExactlyOnce(t *testing.T) {
	child := &tracer{Executor: leaf()}
	s := serve(t, factoryOf(child), federated.ServerConfig{})
	first, last := s.open(1), s.open(1)
	for i, id := range []*tfproto.Message{first, last, last} {
		check.Must(s.send("DisposeExecutor", message(1, id)))
		check.Equal(t, child.closes.Load(), int64(min(i, 1)))
	}
}

func TestExecutorIDsDoNotRepeatAfterARestart(t *testing.T) {
	old, restarted := serveLocal(t).open(0), serveLocal(t)
	restarted.open(0)
	_, err := restarted.send("CreateValue", message(1, scalar(1), 2, old))
	check.Fails(t, err, tf.FailedPrecondition, "No executor found")
}

func TestAbandonedExecutorIsReclaimedButNotOneThatWaits(t *testing.T) {
	bottom := &tracer{Executor: leaf()}
	s := serve(t, localFactory(t, bottom.asLeaf()), federated.ServerConfig{IdleTimeout: time.Second})
	waiting := s.executor(0)
	stuck := waiting.Value(fedtest.Apply(waitForEver))
	abandoned := s.executor(0)
	abandoned.Value(1)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = waiting.Compute(ctx, stuck) }()
	check.Eventually(t, "one is reclaimed", func() bool { return s.Stats().Reclaimed > 0 })
	check.Equal(t, s.Stats(), federated.ServerStats{Executors: 1, Values: 1, Reclaimed: 1})
	check.Fails(t, check.ErrorOf(abandoned.Try(ten)), tf.FailedPrecondition, "No executor found", "reclaimed")
	cancel()
	check.Eventually(t, "all is freed", func() bool { return bottom.live.Load() == 0 && bottom.closes.Load() == 1 })
}
