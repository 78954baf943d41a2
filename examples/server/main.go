//go:build cgo

// Command server embeds a store, loads a Keras SavedModel, and answers the batches that clients
// stage. Python makes the model and plays the clients, but the server runs without it.
//
//	eval "$(python -m tfplasma go-env)"
//	python export_model.py /tmp/model
//	go run . -model /tmp/model -socket /tmp/model.sock &
//	python client.py /tmp/model.sock
//
// A request is an element {"batch", "reply_to"} of the staging area "requests". The answer is a
// pinned object under the id reply_to, which the client deletes: the model's output, or a string
// that says what was wrong.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

var (
	modelPath = flag.String("model", "", "folder of a SavedModel that has one input and one output")
	socket    = flag.String("socket", "/tmp/model.sock", "where clients connect")
	capacity  = flag.Int64("capacity", 1<<30, "the store's capacity in bytes")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx)
	stop()
	if !errors.Is(err, context.Canceled) {
		log.Fatal("server: ", err)
	}
}

func serve(ctx context.Context) error {
	model, err := loadModel(*modelPath, *socket)
	if err != nil {
		return err
	}
	defer model.session.Close()
	embedded, err := store.Start(store.Config{Socket: *socket, Capacity: *capacity})
	if err != nil {
		return err
	}
	defer embedded.Close()
	client, err := plasma.Connect(ctx, *socket)
	if err != nil {
		return err
	}
	defer client.Close()
	requests, err := client.StagingArea(ctx, "requests", plasma.StagingConfig{})
	if err != nil {
		return err
	}
	fmt.Println("serving on", *socket)
	for {
		request, err := requests.Get(ctx)
		if err != nil {
			return err
		}
		if err := answer(ctx, client, model, request); err != nil {
			log.Print("a request got no answer: ", err)
		}
		request.Release()
	}
}

func answer(ctx context.Context, client *plasma.Client, model *model, request *plasma.Element) error {
	var replyTo plasma.ObjectID
	if !slices.Equal(request.Names, []string{"batch", "reply_to"}) || len(request.Tensors[1].Bytes()) != len(replyTo) {
		return fmt.Errorf(`it needs a "batch", and %d bytes of "reply_to"`, len(replyTo))
	}
	replyTo = plasma.ObjectID(request.Tensors[1].Bytes())
	failure := model.predict(ctx, request.Tensors[0], replyTo)
	if failure == nil {
		return nil
	}
	complaint, err := plasma.NewStringTensor([]string{failure.Error()})
	if err != nil {
		return err
	}
	return client.PutTensors(ctx, replyTo, []plasma.Tensor{complaint}, plasma.Pinned())
}
