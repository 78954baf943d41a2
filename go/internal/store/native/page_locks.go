package native

import (
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// deviceGrace is how long a GPU may go on copying for a process whose socket has closed. The driver stops the
// copy only when the process's GPU descriptors close, which may come later in the same exit.
const deviceGrace = 2 * time.Second

// HandleLock prepares a piece of the arena for page-locking. The work runs in the background.
func (p *Peer) HandleLock(request uint32, r wire.LockRequest) error {
	piece, cancelled := r.Piece, false
	p.startWork(request, func() {
		// The request still counts in p.working, or a client could start any number of goroutines by
		// cancelling.
		cancelled = true
		delete(p.cancels, request)
		p.fail(request, wire.Errorf(wire.WaitEnded, "the locking of piece %d was cancelled", piece))
	})
	p.Loop.Background(func() error { return p.Arena.PageLock(piece) }, func(err error) {
		switch wanted := !cancelled && !p.closed; {
		case wanted && err == nil:
			p.pageLocks[piece]++
			fallthrough
		case wanted:
			p.answer(request, wire.LockReply{Piece: piece}.Frame(p.frame), err)
		case err == nil:
			p.Arena.PageUnlock(piece)
		}
		p.working--
		if !p.closed {
			p.Resume()
		}
	})
	return nil
}

// HandleUnlock ends one of the client's page-locks on a piece. It does nothing if the client has none.
func (p *Peer) HandleUnlock(_ uint32, r wire.UnlockRequest) {
	piece := r.Piece
	if p.pageLocks[piece] == 0 {
		return
	}
	p.Arena.PageUnlock(piece)
	if p.pageLocks[piece]--; p.pageLocks[piece] == 0 {
		delete(p.pageLocks, piece)
	}
}

// endPageLocksLater ends a closing client's page-locks after deviceGrace. Until then, it keeps the client's
// drafts from being reused, because a GPU may still be writing to them.
func (p *Peer) endPageLocksLater() {
	if len(p.pageLocks) == 0 {
		return
	}
	keeper := p.session.KeepUnsealed()
	time.AfterFunc(deviceGrace, func() {
		p.Loop.Post(func() {
			keeper.Close()
			for piece, count := range p.pageLocks {
				for range count {
					p.Arena.PageUnlock(piece)
				}
			}
		})
	})
}
