package plasmaproto

import (
	"github.com/tfplasma/tfplasma/go/internal/store/digest"
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
)

const (
	// A subscription ends once this many bytes of notifications are unread. Its reader sees the stream end.
	maxUnread = 64 << 20
	// queuedSize estimates the bytes that one object takes in the queue while it waits for its digest.
	queuedSize = 128
)

// A subscription tells a client of changes, in order. Each is sent once its objects have their digests.
type subscription struct {
	protocol.Store
	outlet  protocol.Outlet
	builder builder
	unwatch func()

	queue   []objects.Change
	queued  int
	hashing bool // Whether the head of the queue is being hashed.
	sending bool
	ended   bool
}

func (p *Peer) subscribe() error {
	outlet, err := p.transport.TakeOutlet()
	if err != nil {
		return err
	}
	if p.subscription != nil {
		outlet.Close()
		return nil
	}
	s := &subscription{Store: p.Store, outlet: outlet, builder: newBuilder(), unwatch: func() {}}
	s.unwatch, p.subscription = p.Table.Watch(s.add), s
	return nil
}

func (s *subscription) add(change objects.Change) {
	if s.queued+s.outlet.Unsent() > maxUnread {
		s.end()
	}
	if !s.ended {
		s.queue, s.queued = append(s.queue, change), s.queued+queuedSize*len(change.Objects)
		s.send()
	}
}

func (s *subscription) send() {
	if s.sending { // This call comes from the loop below, which will send the next change itself.
		return
	}
	s.sending = true
	for len(s.queue) > 0 && !s.hashing {
		change := s.queue[0]
		unhashed := change.Objects
		if change.Removed {
			unhashed = nil
		}
		s.hashing = true
		digest.Ensure(s.Store, unhashed, func() bool { return !s.ended }, func() {
			s.outlet.Send(s.builder.finish(s.builder.notification(s.Table, change)))
			s.queue, s.queued, s.hashing = s.queue[1:], s.queued-queuedSize*len(change.Objects), false
			s.send()
		})
	}
	s.sending = false
}

func (s *subscription) end() {
	s.unwatch()
	s.outlet.Close()
	s.ended, s.queue = true, nil
}
