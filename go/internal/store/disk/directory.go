package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// By default the file may have this many times the store's capacity, or leastDefaultLimit if that is more.
	defaultLimitFactor = 10
	leastDefaultLimit  = 10 << 30

	namePattern = ".tfplasma-spill-*"
)

// OpenDefault makes a file in the first usual place for temporary files that can be written and is not in memory. With
// a limit of 0, it chooses one for a store of this capacity, of at most half of the free space. If there is no such
// place, it returns None, because a store that never fills needs no disk.
func OpenDefault(capacity, limit int64) *File {
	cache, _ := os.UserCacheDir()
	places := slices.DeleteFunc([]string{os.Getenv("TMPDIR"), "/var/tmp", "/tmp", cache},
		func(place string) bool { return place == "" })
	for _, place := range places {
		var system unix.Statfs_t
		if unix.Statfs(place, &system) != nil || system.Type == unix.TMPFS_MAGIC || system.Type == unix.RAMFS_MAGIC {
			continue
		}
		itsLimit := limit
		if free := int64(system.Bavail) * system.Bsize; limit == 0 {
			itsLimit = max(1, min(free/2, max(defaultLimitFactor*capacity, leastDefaultLimit)))
		}
		if f, err := Open(place, itsLimit); err == nil {
			return f
		}
	}
	return None(fmt.Errorf("it has nowhere to spill to, for none of %q is a writable folder on a disk", places))
}

// None returns a File that takes nothing. Its Reserve fails with the reason.
func None(reason error) *File { return &File{unusable: reason} }

// createUnnamed makes a file that only this user can open, and that no directory lists.
func createUnnamed(directory string) (*os.File, error) {
	if file, err := os.OpenFile(directory, unix.O_TMPFILE|os.O_RDWR|os.O_EXCL, 0o600); err == nil {
		return file, nil
	}
	// On this file system the file has a name for a moment, and a store that is killed just then leaves it behind.
	file, err := os.CreateTemp(directory, namePattern)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, errors.Join(err, file.Close())
	}
	leftovers, _ := fs.Glob(os.DirFS(directory), namePattern)
	for _, name := range leftovers {
		_ = os.Remove(filepath.Join(directory, name)) // It may be another user's.
	}
	return file, nil
}
