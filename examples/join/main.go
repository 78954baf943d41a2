//go:build cgo

// Command join is an HTTP service that scores a query for a user. The query's features come with the request, and
// the user's come from features.py. A barrier joins the two, and a SavedModel scores them in batches.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
	"github.com/tfplasma/tfplasma/go/tf"
)

const width = 64 // A query and a user each have this many features.

var (
	address = flag.String("listen", "127.0.0.1:8080", "the address to serve HTTP at")
	socket  = flag.String("socket", "/tmp/join.sock", "the socket of the embedded store")
	folder  = flag.String("model", "model", "the SavedModel that save_model.py wrote")
	timeout = flag.Duration("timeout", time.Second, "how long a request may take")
)

type service struct {
	lookups  *plasma.StagingArea // It tells features.py which user each key is for.
	requests *plasma.Barrier
	model    *tf.Callable
	waiting  sync.Map // It has a channel for the score of each key whose caller is still there.
}

// score sends off a request's two halves, and waits for the result.
func (s *service) score(ctx context.Context, user string, query []float32) (float32, error) {
	key, answer := rand.Text(), make(chan float32, 1)
	s.waiting.Store(key, answer)
	defer s.waiting.Delete(key)
	err := s.requests.InsertMany(ctx, 0, []string{key}, must(plasma.NewTensor(query, 1, width)))
	if err == nil {
		err = s.lookups.Put(ctx, must(plasma.NewStringTensor([]string{key, user}, 2)))
	}
	if err == nil {
		select {
		case score := <-answer:
			return score, nil
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	// The user's features may still come, and start the key anew. The barrier's Expiry drops it then.
	_, removal := s.requests.Remove(context.WithoutCancel(ctx), key)
	return 0, errors.Join(err, removal)
}

// ServeHTTP takes {"user": "ada", "query": [64 numbers]}, and answers with the score.
func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		User  string
		Query []float32
	}
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<16)).Decode(&request) != nil || len(request.Query) != width {
		http.Error(w, fmt.Sprintf(`send JSON with a "user", and a "query" of %d numbers`, width), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), *timeout)
	defer cancel()
	if score, err := s.score(ctx, request.User, request.Query); err != nil {
		http.Error(w, "no score: "+err.Error(), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, score)
	}
}

// scoreBatch waits for some complete keys, runs the model on them, and answers their callers.
func (s *service) scoreBatch(ctx context.Context) error {
	batch, err := s.requests.TakeUpTo(ctx, 64)
	if err != nil {
		return err
	}
	defer batch.Release()
	inputs := map[string]plasma.Tensor{"query": must(batch.Tensor("query")), "user": must(batch.Tensor("user"))}
	outputs, err := s.model.Call(ctx, inputs)
	if err != nil {
		return err
	}
	defer outputs.Close()
	for row, score := range must(plasma.Values[float32](must(outputs.Tensor("score")))) {
		if answer, found := s.waiting.Load(batch.Keys[row]); found {
			answer.(chan float32) <- score
		}
	}
	return nil
}

func main() {
	flag.Parse()
	ctx := context.Background()
	stopping, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	defer must(store.Start(store.Config{Socket: *socket, Capacity: 8 << 20})).Close()
	client := must(plasma.Connect(ctx, *socket))
	defer client.Close()
	row := plasma.Component{DType: plasma.Float32, Shape: []int64{width}}
	halves := plasma.Dict{"query": row, "user": row}.Components()
	s := &service{
		lookups:  must(client.StagingArea(ctx, "lookups", plasma.StagingConfig{Capacity: 256})),
		requests: must(client.Barrier(ctx, "requests", plasma.BarrierConfig{Components: halves, Expiry: *timeout})),
		model:    must(must(tf.LoadSavedModel(*folder, []string{"serve"}, nil)).Signature("serving_default")),
	}
	listener, server := must(net.Listen("tcp", *address)), &http.Server{Handler: s, ReadTimeout: 5 * time.Second}
	log.Printf("listening at %s", listener.Addr())
	go func() { log.Print(server.Serve(listener)) }()
	go func() {
		<-stopping.Done()
		// Shutdown waits for the requests that have begun, so the barrier must stay open until it returns.
		must(0, cmp.Or(server.Shutdown(ctx), s.requests.Close(ctx, true)))
	}()
	for {
		if err := s.scoreBatch(ctx); errors.Is(err, plasma.ErrDrained) {
			return
		} else if err != nil {
			log.Panic(err)
		}
	}
}

// must is for errors that no request can cause, such as a missing model.
func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
