package shm

import "golang.org/x/sys/unix"

// NewMemfd makes an empty file whose size can be frozen. The flags are added to the usual ones.
func NewMemfd(name string, flags int) (fd int, err error) {
	return unix.MemfdCreate(name, flags|unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
}

// FreezeSize keeps a client from shrinking a memfd, which would give the store a SIGBUS.
// It adds no write seal, which would forbid punching holes.
func FreezeSize(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	return err
}
