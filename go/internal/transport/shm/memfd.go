package shm

import "golang.org/x/sys/unix"

// NewMemfd makes an empty file in memory, for FreezeSize, and returns its descriptor. The name is only
// for /proc. The flags are added to memfd_create's usual ones, and the error is that call's.
func NewMemfd(name string, flags int) (fd int, err error) {
	return unix.MemfdCreate(name, flags|unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
}

// FreezeSize fixes the size of the memfd fd, because a client that shrank it would give the store a
// SIGBUS. It adds no write seal, which would forbid punching holes. The error is fcntl's.
func FreezeSize(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	return err
}
