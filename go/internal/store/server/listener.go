package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const maxSocketPath = len(unix.RawSockaddrUnix{}.Path) - 1

// A listener is a listening socket and its file.
type listener struct {
	fd    int
	path  string // It is absolute, in case the process changes its directory.
	file  fs.FileInfo
	spare int // A descriptor that refuseOne closes when the store has no others left, or -1.
}

// listen makes a socket at path. Only this user can open it, and also the members of group if that is not
// empty.
func listen(path, group string) (*listener, error) {
	switch {
	case path == "":
		return nil, errors.New("the socket path is empty")
	case path[0] == '@':
		return nil, errors.New("an abstract socket would be open to every user: give a file's path")
	case len(path) > maxSocketPath:
		return nil, fmt.Errorf("the path has %d bytes, and a socket's may have %d", len(path), maxSocketPath)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	defer lockDirectory(filepath.Dir(path))()
	if err := clearPath(path); err != nil {
		return nil, err
	}
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: path}); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	l := &listener{fd: fd, path: absolute, spare: -1}
	l.file, err = os.Lstat(path)
	if err == nil {
		err = restrict(path, group) // Nobody can connect before Listen.
	}
	if err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	l.keepSpare()
	return l, nil
}

func restrict(path, group string) error {
	if group == "" {
		return os.Chmod(path, 0o600)
	}
	gid, err := strconv.ParseUint(group, 10, 31)
	if err != nil {
		found, err := user.LookupGroup(group)
		if err != nil {
			return fmt.Errorf("%w: give a name in /etc/group, or a number", err)
		}
		gid, _ = strconv.ParseUint(found.Gid, 10, 31)
	}
	if err := os.Lchown(path, -1, int(gid)); err != nil {
		return fmt.Errorf("share it with group %s, of which this user must be a member: %w", group, err)
	}
	return os.Chmod(path, 0o660)
}

func newSocket() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

// lockDirectory keeps two stores that start together from mistaking each other's new socket for a stale one.
// After a second it goes on without the lock, since any process may lock a shared directory.
func lockDirectory(path string) (unlock func()) {
	directory, err := os.Open(path)
	if err != nil {
		return func() {}
	}
	for range 1000 {
		if !errors.Is(unix.Flock(int(directory.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return func() { _ = directory.Close() }
}

// clearPath removes a stale socket or an empty placeholder file, and refuses anything else.
func clearPath(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() == fs.ModeSocket:
		if err := checkStale(path); err != nil {
			return err
		}
	case !info.Mode().IsRegular() || info.Size() > 0:
		return errors.New("the path exists, and is neither a socket nor an empty file")
	}
	return os.Remove(path)
}

func checkStale(path string) error {
	fd, err := newSocket()
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	switch err := unix.Connect(fd, &unix.SockaddrUnix{Name: path}); {
	case errors.Is(err, unix.ECONNREFUSED):
		return nil
	case err == nil || errors.Is(err, unix.EAGAIN):
		return errors.New("another store or server is already listening there")
	default:
		return err
	}
}

// unlink removes the socket's file, unless something else has replaced it.
func (l *listener) unlink() error {
	if now, err := os.Lstat(l.path); err != nil || !os.SameFile(now, l.file) {
		return nil
	}
	return os.Remove(l.path)
}

func (l *listener) close() error {
	l.dropSpare()
	return errors.Join(l.unlink(), unix.Close(l.fd))
}
