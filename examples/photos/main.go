// Command photos is `make demo`. It embeds a store, and starts two Python processes: one decodes
// photographs and puts them, and one reads them into a TensorFlow graph with no copy and writes
// each one's mean colour and edge map back. Then it checks those against its own computation.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

var (
	folder  = flag.String("photos", "", "folder of photographs (default: scikit-image's)")
	batches = flag.Int("batches", 300, "how many batches to send")
	python  = flag.String("python", ".venv/bin/python", "a Python that has tfplasma and TensorFlow")
	scripts = flag.String("scripts", "examples/photos", "folder of this example")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("demo: ", err)
	}
}

func run() error {
	directory, err := os.MkdirTemp("/tmp", "tfplasma-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	embedded, err := store.Start(store.Config{Socket: filepath.Join(directory, "socket"), Capacity: 256 << 20})
	if err != nil {
		return err
	}
	defer embedded.Close()
	fmt.Println("store:    embedded in this Go program, 256 MiB")

	interruptible, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithCancelCause(interruptible)
	defer cancel(nil)
	var children sync.WaitGroup
	for script, extra := range map[string][]string{"producer.py": {*folder}, "graph.py": nil} {
		arguments := append([]string{filepath.Join(*scripts, script), strconv.Itoa(*batches)}, extra...)
		child := exec.CommandContext(ctx, *python, arguments...)
		child.Env = append(os.Environ(), "TFPLASMA_SOCKET="+embedded.Socket(), "TF_CPP_MIN_LOG_LEVEL=3")
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		children.Go(func() {
			if err := child.Run(); err != nil {
				cancel(fmt.Errorf("%s: %w", script, err))
			}
		})
	}
	if err := consume(ctx, embedded.Socket()); err != nil {
		cancel(err)
	}
	children.Wait()
	return context.Cause(ctx)
}

// id names a batch's object of one kind. It matches object_id in common.py.
func id(kind string, batch int) plasma.ObjectID {
	return plasma.ObjectID(fmt.Appendf(nil, "%-10s%010d", kind, batch))
}

func consume(ctx context.Context, socket string) error {
	client, err := plasma.Connect(ctx, socket)
	if err != nil {
		return err
	}
	defer client.Close()
	var start time.Time
	var images, bytes int
	for batch := range *batches {
		count, size, err := consumeBatch(ctx, client, batch)
		if err != nil {
			return fmt.Errorf("batch %d: %w", batch, err)
		}
		if batch == 0 {
			start = time.Now() // Leave out the time that TensorFlow takes to start.
		} else {
			images, bytes = images+count, bytes+size
		}
	}
	seconds := time.Since(start).Seconds()
	fmt.Printf("checker:  all %d batches match a direct computation in Go\n", *batches)
	fmt.Printf("throughput: %.0f images/s, %.0f MB/s through the store, computing and checking included\n",
		float64(images)/seconds, float64(bytes)/seconds/1e6)
	return nil
}

func consumeBatch(ctx context.Context, client *plasma.Client, batch int) (images, bytes int, err error) {
	found, err := client.GetAll(ctx, id("photos", batch), id("results", batch))
	if err != nil {
		return 0, 0, err
	}
	var tensors []plasma.Tensor
	for _, object := range found {
		defer object.Release()
		more, err := object.Tensors()
		if err != nil {
			return 0, 0, err
		}
		tensors, bytes = append(tensors, more...), bytes+len(object.Data())
	}
	if err := check(tensors[0], tensors[1], tensors[2]); err != nil {
		return 0, 0, err
	}
	if err := client.Delete(ctx, found[0].ID(), found[1].ID()); err != nil {
		return 0, 0, err
	}
	return int(tensors[0].Shape()[0]), bytes, sendReceipt(ctx, client, batch)
}

// sendReceipt tells the producer that a batch has been checked. It waits for these, so that it does not
// run far ahead and fill the store.
func sendReceipt(ctx context.Context, client *plasma.Client, batch int) error {
	receipt, err := plasma.NewTensor([]bool{true})
	if err != nil {
		return err
	}
	return client.PutTensor(ctx, id("checked", batch), receipt, plasma.Pinned())
}
