//go:build cgo

// Command tfplasma-serve answers the calls of a service with a SavedModel.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/store/monitor"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/text/printable"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

type flags struct {
	folder, signature   string
	socket, name        string
	memory, httpAddress string
	maxBatch            int
	maxWait             time.Duration
}

func main() {
	// The server must not die if the process that reads its log exits first.
	signal.Ignore(syscall.SIGPIPE)
	var f flags
	command := &cobra.Command{
		Use: "tfplasma-serve SAVED_MODEL", Args: cobra.ExactArgs(1), SilenceErrors: true,
		Long: "Serve a SavedModel, or what Keras's model.export() has written, to client.service(NAME).call().\n" +
			"Of numbered subfolders, it takes the highest. Each call runs alone, unless --max-batch is given.\n" +
			"SIGHUP loads the folder again. SIGTERM answers the calls that are waiting, and then exits.",
		RunE: func(command *cobra.Command, arguments []string) error {
			command.SilenceUsage, f.folder = true, arguments[0]
			return run(f)
		},
	}
	set := command.Flags()
	set.StringVarP(&f.socket, "socket", "s", "",
		"the `path` of the store's socket; a store is started there if none runs (default $TFPLASMA_SOCKET)")
	set.StringVar(&f.name, "name", "model", "the service's `name`")
	set.IntVar(&f.maxBatch, "max-batch", 1,
		"let calls share a run, up to this many `rows`; only for a model whose rows do not depend on each other")
	set.DurationVar(&f.maxWait, "max-wait", 2*time.Millisecond,
		"how `long` a call may wait for others to join it, with --max-batch")
	set.StringVar(&f.signature, "signature", "serving_default", "the `name` of the model's signature")
	set.StringVarP(&f.memory, "memory", "m", "1GiB", "the `size` of the store, if this starts one")
	set.StringVar(&f.httpAddress, "http", "", monitor.FlagHelp)
	if err := command.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "tfplasma-serve:", printable.Text(err.Error()))
		os.Exit(1)
	}
}

func run(f flags) error {
	capacity, err := bytesize.Parse(f.memory)
	switch {
	case err != nil:
		return fmt.Errorf("--memory: %w", err)
	case f.maxBatch < 1:
		return fmt.Errorf("--max-batch must be at least 1, not %d", f.maxBatch)
	case f.maxWait < 0:
		return fmt.Errorf("--max-wait cannot be %s", f.maxWait)
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	s := &server{flags: f}
	if err := s.load(); err != nil {
		return err
	}
	go s.reloadOn(hangups)

	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	// Stop catching signals after the first, so that a second one ends the process at once.
	context.AfterFunc(stopping, stop)
	ownSocket := filepath.Join(os.TempDir(), fmt.Sprintf("tfplasma-serve-%d.sock", os.Getpid()))
	socket := cmp.Or(f.socket, os.Getenv("TFPLASMA_SOCKET"), ownSocket)
	client, err := plasma.Connect(stopping, socket)
	if s.ownsStore = errors.Is(err, plasma.ErrUnavailable); s.ownsStore {
		var embedded *store.Store
		if embedded, err = store.Start(store.Config{Socket: socket, Capacity: capacity}); err != nil {
			return err
		}
		defer embedded.Close()
		client, err = plasma.Connect(stopping, socket)
	}
	if err != nil {
		return err
	}
	defer client.Close()
	if s.service, err = client.Service(stopping, f.name, plasma.ServiceConfig{}); err != nil {
		return err
	}
	if err := monitor.Start(f.httpAddress, nil, batchRows, batchSeconds, reloads); err != nil {
		return err
	}
	slog.Info("serving", "name", f.name, "socket", socket, "own_store", s.ownsStore)
	return s.serve(stopping)
}
