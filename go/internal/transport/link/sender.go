package link

import (
	"sync"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
)

// A sender writes frames in order, and never blocks. A half-written frame cannot be taken back, so the sender
// keeps the rest and finishes it in the background, which lets a caller leave when its context ends.
type sender struct {
	mu sync.Mutex
	// write sends as much as fits now, and returns how much that was. It is nil once the link is lost or
	// closed.
	write   func([]byte) int
	unsent  []byte
	flushed chan struct{} // It is set while a goroutine is writing unsent, and closed when that ends.
}

// send returns nil if the whole frame was written, or else a channel that closes when it is. It reports no
// errors, because the receiver notices a broken connection.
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

// flush writes unsent, polling for room. The longer the store takes nothing, the less often it polls.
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
