//go:build cgo

// Command gosession is the Go side of go_session_test.py.
//
//	gosession export session|store   writes a GraphDef that uses every helper of package graph
//	gosession run FOLDER ID          feeds an id to a SavedModel, and prints its output
package main

import (
	"encoding/hex"
	"fmt"
	"os"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func must[V any](value V, err error) V {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return value
}

func main() {
	switch {
	case os.Args[1] == "run":
		run(os.Args[2], plasma.ObjectID(must(hex.DecodeString(os.Args[3]))))
	case os.Args[2] == "session":
		export(graph.InSession())
	default:
		export(graph.InStore(""))
	}
}

func export(home graph.Home) {
	s := op.NewScope()
	row := graph.Component{DType: tf.Float, Shape: tf.MakeShape(2)}
	rows := graph.Component{DType: tf.Float, Shape: tf.MakeShape(-1, 2)}
	prefetcher := graph.NewPrefetcher(s, graph.PrefetchConfig{
		Source: graph.FromObjects(make(chan plasma.ObjectID), []graph.Component{rows}, graph.ReadOptions{}),
	})
	area := graph.NewStagingArea(s.SubScope("area"), graph.StagingConfig{
		Home: home, Name: "area", Components: []graph.Component{rows}, Capacity: 3,
	})
	area.Put(s.SubScope("put"), prefetcher.Values...)
	area.Peek(s, op.Const(s, int32(0)))
	area.Size(s)
	area.Clear(s)
	gather := graph.NewGather(s, graph.GatherConfig{
		Barrier: graph.BarrierConfig{Home: home, Name: "barrier", Components: []graph.Component{row}}, BatchSize: 1,
	})
	gather.InsertMany(s.SubScope("insert"), 0, op.Const(s, []string{"key"}), area.Get(s)[0])
	gather.ReadySize(s)
	gather.IncompleteSize(s)
	gather.Close(s, false)
	gather.Publish(s, []tf.Output{op.Neg(s, gather.Batch.Values[0])}, graph.IDPlaceholder(s), graph.WriteOptions{})
	must(must(s.Finalize()).WriteTo(os.Stdout))
}

func run(folder string, id plasma.ObjectID) {
	must(0, graph.LoadOps(""))
	model := must(tf.LoadSavedModel(folder, []string{"serve"}, nil))
	signature := model.Signatures["serving_default"]
	input := must(model.Graph.Output(signature.Inputs["object_id"].Name))
	feeds := map[tf.Output]*tf.Tensor{input: must(graph.IDTensor(id))}
	fetch := must(model.Graph.Output(signature.Outputs["scaled"].Name))
	fmt.Println(must(model.Session.Run(feeds, []tf.Output{fetch}, nil))[0].Value())
}
