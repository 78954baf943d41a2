// Package store runs a tfplasma store inside a Go program. It needs no cgo.
package store

import (
	"cmp"
	"log/slog"

	"github.com/tfplasma/tfplasma/go/internal/store/server"
)

// Config describes a store.
type Config struct {
	// Socket is the path that clients connect to. Only this user and Group may open it.
	// A stale socket or an empty file there is replaced; a live socket or any other file is an error.
	Socket string
	// Capacity is the most bytes of data and metadata that objects may take.
	// Memory is taken only as it is used.
	Capacity int64
	// If Directory is set, the store keeps its memory in an unnamed file there instead of a memfd.
	Directory string
	// HugePages takes the memory from the system's reserved huge pages, if there are enough and Directory is
	// empty. A Directory on hugetlbfs uses them whatever HugePages says. In all other cases the store asks
	// for transparent huge pages.
	HugePages bool
	// KeepEvicted spills objects to this process's heap, which has no limit, and not to a disk.
	// It is Plasma's external store "hashtable".
	KeepEvicted bool
	// Warm takes all the memory at start and never gives it back, so that no write waits for pages.
	Warm bool
	// Group is the name or number of a group whose members may open the socket too. They can then read and
	// overwrite every object.
	Group string
	// Logger gets warnings about clients and resources, at most three of a kind each minute.
	// The default is slog.Default().
	Logger *slog.Logger
	// When a put needs room, objects that no one holds move to an unnamed file in the directory Spill, and come back
	// when they are read. The default is the first of $TMPDIR, /var/tmp, /tmp and the user's cache that is on a disk.
	Spill string
	// SpillLimit is the most bytes in that file, after which puts are refused. With 0, a directory given as Spill has
	// no limit. The default directory then takes ten times the capacity, or 10 GiB if that is more, but at most half
	// of its free space.
	SpillLimit int64
	// NoSpill keeps objects off the disk, as if that were full.
	NoSpill bool
	// Evict makes the store a cache. Objects that have been read are dropped when their memory is needed, unless they
	// are pinned. Unread ones spill, and are dropped only if the disk takes no more.
	Evict bool
}

// A Store is a running store.
type Store struct {
	socket string
	server *server.Server
}

// Start starts a store, to which clients can connect as soon as it returns. The caller must close it. It
// fails if config is not valid, if the memory cannot be had, or if the socket cannot be made.
func Start(config Config) (*Store, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	running, err := server.Start(server.Config(config), nil)
	if err != nil {
		return nil, err
	}
	return &Store{config.Socket, running}, nil
}

// Socket returns the path that clients connect to.
func (s *Store) Socket() string { return s.socket }

// Close stops the store, removes its socket, and returns what Wait returns. Clients' calls then fail, but the
// objects that they hold stay readable. It may be called more than once, and from any goroutine.
func (s *Store) Close() error {
	s.server.Stop()
	return s.Wait()
}

// Wait blocks until the store has stopped. It returns the error that stopped the store or spoiled its
// shutdown, or nil after a clean Close.
func (s *Store) Wait() error { return s.server.Wait() }
