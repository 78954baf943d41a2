package native

import (
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// deviceGrace is how long a device may go on copying for a process whose socket has closed. The
// driver stops it when its own descriptors close, which may be later in the same exit.
const deviceGrace = 2 * time.Second

func (p *Peer) lock(request uint32, body wire.Reader) error {
	piece := body.I64()
	if body.Err() != nil {
		return body.Err()
	}
	cancelled := false
	p.startWork(request, func() {
		cancelled = true // It still counts as work, or cancelling would start any number of goroutines.
		delete(p.cancels, request)
		p.fail(request, status.Errorf(status.WaitEnded, "the locking of piece %d was cancelled", piece))
	})
	p.Loop.Background(func() error { return p.Arena.Lock(piece) }, func(err error) {
		switch wanted := !cancelled && !p.closed; {
		case wanted && err == nil:
			p.locks[piece]++
			fallthrough
		case wanted:
			p.answer(request, p.ok().I64(piece), err)
		case err == nil:
			p.Arena.Unlock(piece)
		}
		p.working--
		if !p.closed {
			p.Resume()
		}
	})
	return nil
}

// unlock ignores a lock that the client lacks.
func (p *Peer) unlock(piece int64) {
	if p.locks[piece] == 0 {
		return
	}
	p.Arena.Unlock(piece)
	if p.locks[piece]--; p.locks[piece] == 0 {
		delete(p.locks, piece)
	}
}

// outlastDevice ends a closing client's locks late, and until then keeps from reuse the memory
// that its device may be writing.
func (p *Peer) outlastDevice() {
	if len(p.locks) == 0 {
		return
	}
	keeper := p.session.KeepUnsealed()
	time.AfterFunc(deviceGrace, func() {
		p.Loop.Post(func() {
			keeper.Close()
			for piece, count := range p.locks {
				for range count {
					p.Arena.Unlock(piece)
				}
			}
		})
	})
}
