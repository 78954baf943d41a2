package link

import (
	"net"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A sender writes frames in order, and never blocks: a frame that is half written cannot be
// taken back, so a caller whose context ends must be able to leave it behind.
type sender struct {
	conn *net.UnixConn
	raw  syscall.RawConn

	mu      sync.Mutex
	unsent  []byte
	flushed chan struct{} // Not nil while a goroutine writes unsent.
}

// send returns nil if the frame is written, or else a channel that closes when it is.
// Errors are left for the reader to find.
func (s *sender) send(frame []byte) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flushed == nil {
		_ = s.raw.Write(func(fd uintptr) bool {
			n, _ := unix.SendmsgN(int(fd), frame, nil, nil, unix.MSG_NOSIGNAL)
			frame = frame[max(n, 0):]
			return true
		})
		if len(frame) == 0 {
			return nil
		}
		s.flushed = make(chan struct{})
		go s.flush()
	}
	s.unsent = append(s.unsent, frame...)
	return s.flushed
}

func (s *sender) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.unsent) > 0 {
		batch := s.unsent
		s.unsent = nil
		s.mu.Unlock()
		_, _ = s.conn.Write(batch)
		s.mu.Lock()
	}
	close(s.flushed)
	s.flushed = nil
}
