package server

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	// acceptPause is how long the store stops accepting connections after a failure to accept one.
	acceptPause = 100 * time.Millisecond
	// greetingTimeout is how long a client that is about to be refused has to say which protocol it speaks.
	greetingTimeout = 20 * time.Millisecond
)

func (s *Server) accept(uint32) {
	fd, _, err := unix.Accept4(s.listener.fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if err == nil {
		err = s.serve(fd)
	}
	if err == nil || errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return
	}
	s.log.Warn("cannot accept connections", "error", err)
	loop := s.store.Loop
	loop.SetEvents(s.listener.fd, 0)
	loop.Background(func() error {
		if !isOutOfDescriptors(err) || !s.listener.refuseOne() {
			time.Sleep(acceptPause)
		}
		return nil
	}, func(error) { loop.SetEvents(s.listener.fd, unix.EPOLLIN) })
}

func (s *Server) serve(fd int) error {
	c := &conn{server: s, fd: fd, receivedFD: -1, outbox: outbox{fd: fd}, events: unix.EPOLLIN}
	c.port = socketPort{c}
	if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
		c.pid = peer.Pid
	}
	if err := s.store.Loop.Watch(fd, c.ready); err != nil {
		return errors.Join(err, unix.Close(fd))
	}
	s.conns[c] = struct{}{}
	s.log.Debug("a client connected", "pid", c.pid)
	return nil
}

// refuseOne is for a store that is out of descriptors. It closes the spare one, so that it can accept one
// client and tell it why it is refused. That client would otherwise wait for ever. It reports whether it
// accepted a client.
func (l *listener) refuseOne() bool {
	l.dropSpare()
	defer l.keepSpare()
	fd, _, err := unix.Accept4(l.fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(greetingTimeout.Milliseconds()))
	opening := make([]byte, wire.HelloSize)
	// Only a native client is told, because Plasma's protocol has no message for this.
	if _, _ = unix.Read(fd, opening); string(opening[:openingSize]) == wire.Magic {
		_ = unix.Sendto(fd, wire.ErrorFrame(nil, errOutOfDescriptors()).Finish(0), unix.MSG_NOSIGNAL, nil)
	}
	return true
}

func isOutOfDescriptors(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)
}

func errOutOfDescriptors() error {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return wire.Errorf(wire.Unavailable, "the store is out of file descriptors: its limit (ulimit -n) is %d", limit.Cur)
}

func (l *listener) keepSpare() { l.spare, _ = unix.Eventfd(0, unix.EFD_CLOEXEC) }

func (l *listener) dropSpare() {
	if l.spare >= 0 {
		_ = unix.Close(l.spare)
		l.spare = -1
	}
}
