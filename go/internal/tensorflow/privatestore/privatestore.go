// Package privatestore runs a store inside this process, for a program that has not said which store to use.
package privatestore

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/arena"
	"github.com/tfplasma/tfplasma/go/store"
)

// shareOfMemory is the store's capacity, as a fraction of the memory that this process may use.
const shareOfMemory = 0.3

var (
	mutex  sync.Mutex
	socket string
)

// DefaultSocket returns $TFPLASMA_SOCKET if that is set. Otherwise it returns the socket of the private store,
// which it starts on first use. It fails if that store cannot start.
func DefaultSocket() (_ string, err error) {
	if configured := os.Getenv("TFPLASMA_SOCKET"); configured != "" {
		return configured, nil
	}
	mutex.Lock()
	defer mutex.Unlock()
	if socket == "" {
		socket, err = start()
	}
	return socket, err
}

// start runs the store, and returns a path to its socket. Go has no hook at exit that could remove the socket's
// file, so start removes it at once and keeps a descriptor for it. The path is that descriptor's name under /proc,
// which this user's other processes can open too.
func start() (string, error) {
	const maxParentLength = 70 // A socket's whole path has 107 bytes at most.
	parent := os.TempDir()
	if len(parent) > maxParentLength {
		parent = "/tmp"
	}
	directory, err := os.MkdirTemp(parent, "tfplasma-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(directory) }()
	path := filepath.Join(directory, "socket")
	running, err := store.Start(store.Config{Socket: path, Capacity: arena.ShareOfMemory(shareOfMemory)})
	if err != nil {
		return "", err
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		_ = running.Close()
		return "", fmt.Errorf("open %s: %w", path, err)
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd), nil
}
