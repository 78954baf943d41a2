// Package storetest starts stores for tests.
package storetest

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/tfplasma/tfplasma/go/store"
)

// SocketPath returns a path for a socket. Those under t.TempDir can be too long.
func SocketPath(t testing.TB) string {
	t.Helper()
	directory, err := os.MkdirTemp("/tmp", "tfplasma-test-") //nolint:usetesting
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	return filepath.Join(directory, "socket")
}

// Start runs a store until the test ends. It picks a socket if config has none.
func Start(t testing.TB, config store.Config) *store.Store {
	t.Helper()
	if config.Socket == "" {
		config.Socket = SocketPath(t)
	}
	config.Logger = slog.New(slog.DiscardHandler)
	running, err := store.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := running.Close(); err != nil {
			t.Error(err)
		}
	})
	return running
}
