package link

import (
	"sync"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
)

// A sender writes frames in order, and never blocks: a frame that is half written cannot be
// taken back, so a caller whose context ends must be able to leave it behind.
type sender struct {
	mu sync.Mutex
	// write sends what fits now. It is nil once the link is lost or closed.
	write   func([]byte) int
	unsent  []byte
	flushed chan struct{} // Not nil while a goroutine writes unsent.
}

// send returns nil if the frame is written, or else a channel that closes when it is.
// Errors are left for the reader to find.
func (s *sender) send(frame []byte) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.write == nil {
		return nil
	}
	if s.flushed == nil {
		if frame = frame[s.write(frame):]; len(frame) == 0 {
			return nil
		}
		s.flushed = make(chan struct{})
		go s.flush()
	}
	s.unsent = append(s.unsent, frame...)
	return s.flushed
}

// flush polls for room, more slowly the longer the store takes nothing.
func (s *sender) flush() {
	const longestPause = 5 * time.Millisecond
	s.mu.Lock()
	defer s.mu.Unlock()
	for progress := spin.Now(); len(s.unsent) > 0 && s.write != nil; {
		if count := s.write(s.unsent); count > 0 {
			s.unsent, progress = s.unsent[count:], spin.Now()
			continue
		}
		s.mu.Unlock()
		time.Sleep(min((spin.Now()-progress)/4+time.Microsecond, longestPause))
		s.mu.Lock()
	}
	close(s.flushed)
	s.unsent, s.flushed = nil, nil
}

func (s *sender) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.write = nil
}
