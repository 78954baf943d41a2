// Command digits is the second half of `make demo`. A loader in Python and one in Go feed scikit-learn's
// digits through a small store to a Keras model in another process, and a third loader feeds its validation.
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
	"strings"
	"sync"

	"github.com/tfplasma/tfplasma/go/store"
)

var (
	epochs  = flag.Int("epochs", 12, "how many epochs to train")
	python  = flag.String("python", ".venv/bin/python", "a Python that has tfplasma, TensorFlow and scikit-learn")
	scripts = flag.String("scripts", "examples/digits", "folder of this example")
	loadCSV = flag.String("load", "", "be the Go loader, of this file")
)

const findCSV = "import importlib.resources as r; print(r.files('sklearn.datasets.data') / 'digits.csv.gz')"

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	run := direct
	if *loadCSV != "" {
		run = load
	}
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal("demo: ", err)
	}
}

func direct(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	csv, err := exec.CommandContext(ctx, *python, "-c", findCSV).Output()
	if err != nil {
		return fmt.Errorf("find scikit-learn's digits: %w", err)
	}
	socket := fmt.Sprintf("/tmp/tfplasma-digits-%d.sock", os.Getpid())
	embedded, err := store.Start(store.Config{Socket: socket, Capacity: 256 << 10})
	if err != nil {
		return err
	}
	defer embedded.Close()
	fmt.Println("\nstore:    256 KiB, half of one epoch")

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	count := strconv.Itoa(*epochs)
	var children sync.WaitGroup
	for name, command := range map[string][]string{
		"the Go loader":         {self, "-epochs", count, "-load", strings.TrimSpace(string(csv))},
		"the Python loader":     {*python, filepath.Join(*scripts, "loader.py"), "training", count},
		"the validation loader": {*python, filepath.Join(*scripts, "loader.py"), "validation", count},
		"the trainer":           {*python, filepath.Join(*scripts, "trainer.py"), count},
	} {
		child := exec.CommandContext(ctx, command[0], command[1:]...)
		child.Env = append(os.Environ(), "TFPLASMA_SOCKET="+socket, "TF_CPP_MIN_LOG_LEVEL=3")
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		children.Go(func() {
			if err := child.Run(); err != nil {
				cancel(fmt.Errorf("%s: %w", name, err))
			}
		})
	}
	children.Wait()
	return context.Cause(ctx)
}
