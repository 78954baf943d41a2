//go:build cgo

package federated_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedgraph"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

func objectCount(t *testing.T, client *plasma.Client) int {
	return len(check.Must(client.List(t.Context())))
}

func TestBroadcastIsOneCopyInTheStore(t *testing.T) {
	weights := slices.Repeat([]float32{1}, 1<<19)
	size := fedgraph.Op("(float32[?] -> int32)", "Size", tf.Float)
	for name, c := range map[string]struct {
		config federated.StackConfig
		copies int
	}{"one device": {copies: 1}, "the server's copy and one for all other devices": {twoCPUs, 2}} {
		t.Run(name, func(t *testing.T) {
			c.config.Store = storetest.Client(t, 64<<20)
			e := local(t, c.config, 32)
			everywhere := applyTo(e, "federated_broadcast", fedtest.Value(weights, "float32[?]@SERVER"))
			check.Equal(t, objectCount(t, c.config.Store), c.copies)
			sizes := e.Call(e.Value(federated.Intrinsic("federated_map")), e.Struct(e.Value(size), everywhere))
			e.Gives(sizes, "{"+strings.Repeat("524288,", 31)+"524288}@clients")
			for id := range sizes {
				check.OK(t, e.Dispose(id))
			}
			check.Eventually(t, "the store is empty", func() bool { return objectCount(t, c.config.Store) == 0 })
		})
	}
}

func TestTensorThatTheStoreCannotHoldStillWorks(t *testing.T) {
	e := local(t, federated.StackConfig{Store: storetest.Client(t, 1<<20)}, 0)
	size := fedgraph.Op("(int32[?] -> int32)", "Size", tf.Int32)
	e.Gives(e.Call(e.Value(size), e.Value(make([]int32, 1<<20))), "1048576")
}

func put(t *testing.T, client *plasma.Client, value any) string {
	id := plasma.NewObjectID()
	check.OK(t, client.PutTensor(t.Context(), id, fedtest.Value(value, "").(federated.Tensor).Tensor))
	return hex.EncodeToString(id[:])
}

func TestStoreBackendResolvesTensorsStructsAndSequences(t *testing.T) {
	client := storetest.Client(t, 1<<20)
	e := local(t, federated.StackConfig{Store: client}, 0)
	y, x := put(t, client, []int{1, 2, 3}), put(t, client, []string{"a", "b", "c"})
	data := func(as, uri string) federated.Data { return federated.Data{Type: fedtest.Type(as), URI: uri} }
	both := "plasma://" + y + "," + x
	e.Gives(e.Value(data("int32[3]", "plasma://"+y)), "[1 2 3]")
	e.Gives(e.Value(data("<y=int32[?],x=str[?]>", both)), "<[1 2 3],[a b c]>")
	e.Gives(e.Value(data("<y=int32,x=str>*", both)), "(<y=1,x=a>,<y=2,x=b>,<y=3,x=c>)")
	e.Gives(e.Value(data("int32[?]*", "plasma://"+y+"?batch=2")), "([1 2],[3])")
	content := message(1, "type.googleapis.com/google.protobuf.StringValue", 2, message(1, "plasma://"+y)).Encode()
	e.Gives(e.Value(federated.Data{Type: fedtest.Type("int32[3]"), Content: content}), "[1 2 3]")

	missing := "plasma://" + strings.Repeat("0", 40)
	check.Fails(t, check.ErrorOf(e.Try(data("int32[3]", missing))), tf.NotFound, "no object")
	check.Fails(t, check.ErrorOf(e.Try(data("int32[3]", "plasma://12"))), tf.InvalidArgument, "40 hexadecimal digits")
	check.Fails(t, check.ErrorOf(e.Try(data("int32[3]", "file:///a"))), tf.InvalidArgument, "plasma://")
	check.Fails(t, check.ErrorOf(e.Try(data("int32[3]", both))), tf.InvalidArgument, "2 tensors")
	check.Fails(t, check.ErrorOf(e.Try(data("bool[3]", "plasma://"+y))), tf.InvalidArgument, "int32[3]", "bool[3]")
	check.OK(t, e.Close())
}

func TestClientsReduceDataPast100MiBInPlace(t *testing.T) {
	client := storetest.Client(t, 256<<20)
	column := check.Must(plasma.NewTensor(slices.Repeat([]int64{3}, 14<<20), 112, 1<<17))
	data := federated.Data{Type: fedtest.Type("int64[?]*"), URI: "plasma://" + put(t, client, column)}
	total := fedgraph.Function("(int64[?]* -> int64[?])", func(g *fedgraph.Graph, in []string) []string {
		attrs := fedgraph.Attrs{
			"f":      g.Define([]tf.DataType{tf.Int64, tf.Int64}, addStep(tf.Int64, "x0", "x1")),
			"Tstate": oneInt64, "Targuments": []tf.DataType{},
			"output_shapes": tfproto.ListAttr([]tfproto.Shape{nil}),
		}
		sums := g.Dataset("ReduceDataset", oneInt64, attrs, in[0], g.Const(int64(0)))
		return []string{g.Add("Sum", fedgraph.Attrs{"T": tf.Int64}, sums, g.Const(0))}
	})
	e := serve(t, localFactory(t, federated.StackConfig{Store: client}), federated.ServerConfig{}).executor(2)
	shards := federated.Placed{Placement: federated.AtClients, Members: []federated.Value{data, data}}
	e.Gives(applyTo(e, "federated_map", total, shards), fmt.Sprintf("{%d,%[1]d}@clients", 3*14<<20))
	check.Equal(t, []int{objectCount(t, client), tftest.Holds(t, client)}, []int{1, 1})
	check.OK(t, e.Close())
	check.Eventually(t, "the object is released", func() bool { return tftest.Holds(t, client) == 0 })
}
