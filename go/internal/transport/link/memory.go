package link

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
)

// A memory is one store's file, mapped twice: once read-only and once writable. All of a process's links to
// that store share it, which saves address space and page faults.
type memory struct {
	file               fileID
	readable, writable *shm.Mapping
	fd                 int

	// Guarded by memoriesMu.
	users   int
	retired []*window
}

type fileID struct{ device, inode uint64 }

var (
	memoriesMu sync.Mutex
	memories   = map[fileID]*memory{}
)

func openMemory(fd int, size int64) (*memory, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, err
	}
	file := fileID{stat.Dev, stat.Ino}
	memoriesMu.Lock()
	defer memoriesMu.Unlock()
	m := memories[file]
	if m == nil {
		readable, err := shm.Map(fd, size, unix.PROT_READ)
		if err != nil {
			return nil, err
		}
		writable, err := shm.Map(fd, size, unix.PROT_READ|unix.PROT_WRITE)
		if err != nil {
			return nil, errors.Join(err, readable.Close())
		}
		own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, errors.Join(err, readable.Close(), writable.Close())
		}
		m = &memory{file: file, fd: own, readable: readable, writable: writable}
		memories[file] = m
	}
	m.users++
	return m, nil
}

func (m *memory) close() {
	memoriesMu.Lock()
	defer memoriesMu.Unlock()
	if m.users--; m.users == 0 {
		delete(memories, m.file)
		_, _, _ = m.readable.Close(), m.writable.Close(), unix.Close(m.fd)
		for _, w := range m.retired {
			w.unmap()
		}
	}
}
