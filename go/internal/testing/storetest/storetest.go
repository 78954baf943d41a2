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

// SocketPath returns a short path for a socket, which is removed when the test ends. A path under t.TempDir
// can be too long for a socket.
func SocketPath(t testing.TB) string {
	t.Helper()
	directory, err := os.MkdirTemp("/tmp", "tfplasma-test-") //nolint:usetesting
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(directory) })
	return filepath.Join(directory, "socket")
}

// Start runs a store until the test ends, and fails the test if it cannot. It picks a socket if config has
// none.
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

// Connect returns a client of a store, which is closed when the test ends.
func Connect(t testing.TB, running *store.Store) *plasma.Client {
	t.Helper()
	client, err := plasma.Connect(t.Context(), running.Socket())
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, client.Close()) })
	return client
}

// Client returns a client of a new store.
func Client(t testing.TB, capacity int64) *plasma.Client {
	return Connect(t, Start(t, store.Config{Capacity: capacity}))
}

// Survives starts a store, and has a client send it input and leave. That client is native, or else has only
// connected. It fails the test unless the store goes on serving, and all of its capacity can be used again.
func Survives(t testing.TB, input []byte, isNative bool) {
	const capacity = 4096
	running := Start(t, store.Config{Capacity: capacity, KeepEvicted: len(input)%2 == 1})
	client := Connect(t, running)
	// This put gives the store its pages, so that the creates in input finish at once and not in the
	// background.
	check.OK(t, client.Put(t.Context(), plasma.NewObjectID(), []byte{0}, nil))
	var conn net.Conn
	if isNative {
		conn = Greet(t, running.Socket())
	} else {
		conn = Dial(t, running.Socket())
	}
	check.OK(t, conn.SetWriteDeadline(time.Now().Add(time.Second)))
	_, _ = conn.Write(input) // The store may stop reading if input breaks the protocol.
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
