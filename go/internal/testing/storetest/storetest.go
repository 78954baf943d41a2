// Package storetest starts stores for tests.
package storetest

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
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

// Survives requires that a store goes on after a client sends it input and leaves, and that all
// its capacity comes back.
func Survives(t testing.TB, input []byte) {
	const capacity = 4096
	running := Start(t, store.Config{Capacity: capacity, KeepEvicted: len(input)%2 == 1})
	client, err := plasma.Connect(t.Context(), running.Socket())
	check.OK(t, err)
	defer client.Close()
	// With warm memory, creates finish within their round.
	check.OK(t, client.Put(t.Context(), plasma.NewObjectID(), []byte{0}, nil))
	conn, err := net.Dial("unix", running.Socket())
	check.OK(t, err)
	check.OK(t, conn.SetWriteDeadline(time.Now().Add(time.Second)))
	_, _ = conn.Write(input) // It may stop being served part of the way.
	deleteAll := func() {
		listing, err := client.List(t.Context())
		check.OK(t, err)
		for _, info := range listing {
			check.OK(t, client.Delete(t.Context(), info.ID))
		}
	}
	deleteAll()
	deleteAll()
	check.OK(t, conn.Close())
	check.Eventually(t, "the store is empty", func() bool {
		deleteAll()
		return client.Put(t.Context(), plasma.NewObjectID(), make([]byte, capacity), nil) == nil
	})
}
