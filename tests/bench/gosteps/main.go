//go:build cgo

// Command gosteps times Go sessions for sessions.py. For each line of its input, which names a
// contender, it runs one round and prints the seconds that each step took.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"sync"
	"time"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

var smallGraph = flag.String("small", "", "a GraphDef that computes y from x")

type feeds = map[tf.Output]*tf.Tensor

// A round runs some steps, and returns the seconds that each took.
type round func() []float64

func must[V any](value V, err error) V {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func timed(count int, step func()) round {
	return func() []float64 {
		times := make([]float64, count)
		for i := range times {
			start := time.Now()
			step()
			times[i] = time.Since(start).Seconds()
		}
		return times
	}
}

// use reads a step's one result, and frees it and the inputs.
func use(results []*tf.Tensor, inputs ...*tf.Tensor) {
	results[0].Value()
	for _, tensor := range append(results, inputs...) {
		tensor.Close()
	}
}

func main() {
	flag.Parse()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	client := must(plasma.Connect(ctx, must(graph.DefaultSocket())))
	rounds := map[string]round{}
	addLargeInput(ctx, client, rounds)
	addSmallStep(ctx, rounds)
	addPrefetch(ctx, client, rounds)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		must(0, json.NewEncoder(os.Stdout).Encode(rounds[lines.Text()]()))
	}
}

func addLargeInput(ctx context.Context, client *plasma.Client, rounds map[string]round) {
	values, id := make([]float32, 16<<20), plasma.NewObjectID()
	for i := range values {
		values[i] = float32(i)
	}
	must(0, client.PutTensor(ctx, id, must(plasma.NewTensor(values, int64(len(values)))), plasma.Pinned()))
	s := op.NewScope()
	last := func(vector tf.Output) []tf.Output {
		return []tf.Output{op.GatherV2(s, vector, op.Const(s, int32(len(values)-1)), op.Const(s, int32(0)))}
	}
	input, name := op.Placeholder(s, tf.Float), graph.IDPlaceholder(s)
	ofFed, ofRead := last(input), last(graph.PlasmaToTensor(s, name, tf.Float, graph.ReadOptions{}))
	session := must(tf.NewSession(must(s.Finalize()), nil))
	rounds["fed a copy"] = timed(5, func() {
		copied := must(tf.NewTensor(values))
		use(must(session.Run(feeds{input: copied}, ofFed, nil)), copied)
	})
	rounds["PlasmaToTensor"] = timed(200, func() {
		named := must(graph.IDTensor(id))
		use(must(session.Run(feeds{name: named}, ofRead, nil)), named)
	})
	rounds["fed by FromPlasma"] = timed(200, func() {
		object := must(client.Get(ctx, id))
		shared := must(tf.FromPlasma(must(object.Tensors())[0]))
		object.Release()
		use(must(session.Run(feeds{input: shared}, ofFed, nil)), shared)
	})
}

func addSmallStep(ctx context.Context, rounds map[string]round) {
	g := tf.NewGraph()
	must(0, g.Import(must(os.ReadFile(*smallGraph)), ""))
	x, y := must(g.Output("x")), []tf.Output{must(g.Output("y"))}
	session, values := must(tf.NewSession(g, nil)), [][]float32{make([]float32, 16)}
	for name, ctx := range map[string]context.Context{"Go Run": context.Background(), "Go RunContext": ctx} {
		rounds[name] = timed(1000, func() {
			input := must(tf.NewTensor(values))
			use(must(session.RunContext(ctx, feeds{x: input}, y, nil)), input)
		})
	}
}

func addPrefetch(ctx context.Context, client *plasma.Client, rounds map[string]round) {
	const side, steps = 512, 40
	id, values := plasma.NewObjectID(), make([]float32, side*side)
	for i := range values {
		values[i] = float32(i%7-3) / side
	}
	must(0, client.PutTensor(ctx, id, must(plasma.NewTensor(values, side, side)), plasma.Pinned()))
	// The same work serves to prepare an element and to compute on it.
	work := func(s *op.Scope, inputs []tf.Output) []tf.Output {
		x := inputs[0]
		for range 4 {
			x = op.Tanh(s, op.MatMul(s, x, inputs[0]))
		}
		return []tf.Output{op.AddV2(s, x, inputs[0])}
	}
	s, matrix := op.NewScope(), []graph.Component{{DType: tf.Float, Shape: tf.MakeShape(side, side)}}
	compute := func(inputs []tf.Output) []tf.Output {
		return []tf.Output{op.Sum(s, work(s, inputs)[0], op.Const(s, []int32{0, 1}))}
	}
	ids := make(chan plasma.ObjectID, steps)
	source := graph.FromObjects(ids, matrix, graph.ReadOptions{})
	prefetcher := graph.NewPrefetcher(s, graph.PrefetchConfig{Source: source, Prepare: work})
	name := graph.IDPlaceholder(s)
	overlapped := compute(prefetcher.Values)
	inTurn := compute(work(s, graph.PlasmaToTensors(s, name, matrix, graph.ReadOptions{})))
	oneIntraOpThread := []byte{0x10, 1}
	session := must(tf.NewSession(must(s.Finalize()), &tf.SessionOptions{Config: oneIntraOpThread}))

	// All of a round's steps are timed together, so that the time to fill the prefetcher counts.
	perStep := func(all func()) round {
		return func() []float64 { return []float64{timed(1, all)()[0] / steps} }
	}
	inOrder := func(count int) {
		for range count {
			named := must(graph.IDTensor(id))
			use(must(session.RunContext(ctx, feeds{name: named}, inTurn, nil)), named)
		}
	}
	rounds["one after the other"] = perStep(func() { inOrder(steps) })
	// This shows the most that two threads can gain on this machine, where they may share a physical core.
	rounds["two independent halves"] = perStep(func() {
		var halves sync.WaitGroup
		for range 2 {
			halves.Go(func() { inOrder(steps / 2) })
		}
		halves.Wait()
	})
	rounds["prefetched"] = perStep(func() {
		for range steps {
			ids <- id
		}
		prefetch := prefetcher.Start(session)
		defer prefetch.Close()
		for range steps {
			use(must(prefetch.Step(ctx, nil, overlapped, nil)))
		}
	})
}
