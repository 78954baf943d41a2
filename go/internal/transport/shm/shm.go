// Package shm passes and maps the store's memory file, for the server and for clients.
package shm

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
)

// HugePage is the size of a huge page, and the alignment that a mapping needs to use them.
const HugePage = 2 << 20

// A Mapping is a shared mapping of a whole file.
type Mapping struct {
	// Bytes is the mapped memory. It must not be used after Close.
	Bytes []byte

	reservation []byte
}

// Map maps the first size bytes of fd, with mmap's protection, at an address that is a multiple of
// HugePage. It fails if the process has too little address space, or fd cannot be mapped.
func Map(fd int, size int64, protection int) (*Mapping, error) {
	fail := func(err error) (*Mapping, error) {
		return nil, fmt.Errorf("map %s of address space (is ulimit -v set?): %w", bytesize.Format(size), err)
	}
	reservation, err := unix.Mmap(-1, 0, int(size)+HugePage, unix.PROT_NONE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return fail(err)
	}
	padding := -uintptr(unsafe.Pointer(&reservation[0])) % HugePage
	bytes := reservation[padding:][:size:size]
	_, err = unix.MmapPtr(fd, 0, unsafe.Pointer(&bytes[0]), uintptr(size), protection,
		unix.MAP_SHARED|unix.MAP_FIXED|unix.MAP_NORESERVE)
	if err != nil {
		return fail(errors.Join(err, unix.Munmap(reservation)))
	}
	_ = unix.Madvise(bytes, unix.MADV_DONTDUMP) // A core dump would read, and so allocate, every hole.
	return &Mapping{Bytes: bytes, reservation: reservation}, nil
}

// Close unmaps the file.
func (m *Mapping) Close() error { return unix.Munmap(m.reservation) }
