//go:build cgo

package graph_test

import (
	"testing"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
)

// Under plain `go test`, the op library is the one that `make build` left.
func TestMain(m *testing.M) {
	if graph.LoadOps("") != nil {
		check.Must(0, graph.LoadOps("../../python/tfplasma/_ops/libtfplasma_ops.so"))
	}
	m.Run()
}

var oneInt = []graph.Component{{DType: tf.Int32, Shape: tf.ScalarShape()}}

var twoInts = []graph.Component{{DType: tf.Int32}, {DType: tf.Int32}}

func inBothHomes(t *testing.T, test func(*testing.T, *tftest.Rig, graph.Home)) {
	t.Run("session", func(t *testing.T) { test(t, tftest.NewRig(t), graph.InSession()) })
	t.Run("store", func(t *testing.T) { test(t, tftest.NewRig(t), inNewStore(t)) })
}

func inNewStore(t *testing.T) graph.Home {
	socket, _ := tftest.Store(t)
	return graph.InStore(socket)
}

func barrierOf(home graph.Home, components ...graph.Component) graph.BarrierConfig {
	return graph.BarrierConfig{Home: home, Components: components}
}
