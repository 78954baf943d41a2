// Package privatestore runs the store that serves this process's ops when they name none.
package privatestore

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/memlimit"
	"github.com/tfplasma/tfplasma/go/store"
)

const shareOfMemory = 0.3

var (
	mutex  sync.Mutex
	socket string
)

// DefaultSocket returns $TFPLASMA_SOCKET, or else the private store's, which it starts on first use.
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

// Go has no hook at exit that could remove a socket. So it is unlinked at once, and reached through
// a descriptor's name under /proc, which this user's other processes can open too.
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
	running, err := store.Start(store.Config{Socket: path, Capacity: int64(shareOfMemory * float64(memoryLimit()))})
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

func memoryLimit() int64 {
	return slices.MinFunc(memlimit.Limits(), func(a, b memlimit.Limit) int { return cmp.Compare(a.Size, b.Size) }).Size
}
