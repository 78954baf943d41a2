//go:build cgo

// Command grpcserver is the peer of tfplasma-serve: the same model and batches, behind gRPC on a Unix socket.
// A message is one row of float32 with no encoding, which is the least work that gRPC allows.
//
// Usage: grpcserver SAVED_MODEL SOCKET MAX_WAIT
package main

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/tfplasma/tfplasma/go/internal/serving"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

const maxBatch, window = 32, 16 << 20

type call struct {
	row    mem.Buffer
	answer chan []byte
}

type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	v.(*call).row = data.MaterializeToBuffer(mem.DefaultBufferPool())
	return nil
}

func gather(calls <-chan *call, maxWait time.Duration) []*call {
	batch := []*call{<-calls}
	deadline := time.After(maxWait)
	for len(batch) < maxBatch && (maxWait > 0 || len(calls) > 0) {
		select {
		case c := <-calls:
			batch = append(batch, c)
		case <-deadline:
			maxWait = 0
		}
	}
	return batch
}

func answerAll(model *serving.Model, calls <-chan *call, maxWait time.Duration) {
	for {
		batch := gather(calls, maxWait)
		inputs := &plasma.Batch{Names: []string{""}}
		for _, c := range batch {
			row := check.Must(plasma.TensorFromBytes(plasma.Float32, c.row.ReadOnlyData(), 1, int64(c.row.Len()/4)))
			inputs.Calls = append(inputs.Calls, []plasma.Tensor{row})
		}
		check.Must(0, model.Run(context.Background(), inputs, func(out map[string]plasma.Tensor) error {
			all := slices.Clone(slices.Collect(maps.Values(out))[0].Bytes())
			for i, c := range batch {
				c.row.Free()
				c.answer <- all[i*len(all)/len(batch):][:len(all)/len(batch)]
			}
			return nil
		}))
	}
}

func main() {
	calls := make(chan *call, 1024)
	model := check.Must(serving.Load(os.Args[1], "serving_default", maxBatch))
	go answerAll(model, calls, check.Must(time.ParseDuration(os.Args[3])))
	predict := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		c := &call{answer: make(chan []byte, 1)}
		if err := decode(c); err != nil {
			return nil, err
		}
		calls <- c
		return <-c.answer, nil
	}
	server := grpc.NewServer(grpc.ForceServerCodecV2(rawCodec{}), grpc.NumStreamWorkers(maxBatch),
		grpc.InitialWindowSize(window), grpc.InitialConnWindowSize(window), grpc.ReadBufferSize(1<<20))
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "bench.Model", Methods: []grpc.MethodDesc{{MethodName: "Predict", Handler: predict}},
	}, nil)
	listener := check.Must(net.Listen("unix", os.Args[2]))
	fmt.Fprintln(os.Stderr, "INFO serving")
	check.Must(0, server.Serve(listener))
}
