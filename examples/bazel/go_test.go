//go:build bazel

// This test belongs to a workspace that depends on tfplasma. It checks that an op reads what the client puts.
package example_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnOpReadsTheStore(t *testing.T) {
	socket := fmt.Sprintf("/tmp/tfplasma-example-%d.sock", os.Getpid())
	embedded := must(store.Start(store.Config{Socket: socket, Capacity: 1 << 24}))
	defer embedded.Close()
	t.Setenv("TFPLASMA_SOCKET", socket)

	client := must(plasma.Connect(t.Context(), socket))
	defer client.Close()
	id, want := plasma.NewObjectID(), []float32{1, 2, 3}
	must(0, client.PutTensor(t.Context(), id, must(plasma.NewTensor(want, 3))))

	scope := op.NewScope()
	read := graph.PlasmaToTensor(scope, graph.ID(scope, id), tf.Float, graph.ReadOptions{})
	session := must(tf.NewSession(must(scope.Finalize()), nil))
	defer session.Close()
	tensor := must(session.Run(nil, []tf.Output{read}, nil))[0]
	defer tensor.Close()
	if got := must(tf.Values[float32](tensor)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
