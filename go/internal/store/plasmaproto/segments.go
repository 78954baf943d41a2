package plasmaproto

import (
	"maps"

	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A Plasma client maps the whole of each file that it is sent, and its core dump would read every hole
// in the arena. So the client is told of smaller files, called segments. Each is a prefix of the arena:
// segment 1 covers the capacity, and each later one is twice as long.

func (p *Peer) segmentSize(segment int32) int64 {
	first := (p.Table.Capacity()/shm.HugePage + 1) * shm.HugePage
	return min(first<<(segment-1), int64(len(p.Arena.Bytes())))
}

func (p *Peer) specOf(ref wire.Ref) spec {
	segment := int32(1)
	for p.segmentSize(segment) < ref.Offset+ref.Size() {
		segment++
	}
	return spec{segment, ref}
}

// announcedSize returns the size to put in a reply. The client subtracts eight bytes from it.
func (p *Peer) announcedSize(segment int32) int64 { return p.mapped[segment] + 8 }

// replyWithSegments is replyAside for a reply that names segments. It then sends the descriptor of each one that the
// client has not had yet.
func (p *Peer) replyWithSegments(request int64, count int, segments []int32, build func(builder) offset) {
	fresh := map[int32]int64{}
	for _, segment := range segments {
		if p.mapped[segment] == 0 {
			fresh[segment] = p.segmentSize(segment)
		}
	}
	finish := func(error) {
		if p.closed {
			return
		}
		maps.Copy(p.mapped, fresh)
		p.replyAside(request, count, build, func() {
			for range fresh {
				p.transport.SendWithFD([]byte{0}, p.Arena.FD())
			}
		})
	}
	// Linux aligns a mapping of reserved huge pages by itself.
	if len(fresh) == 0 || p.Arena.OnReservedPages() {
		finish(nil)
		return
	}
	p.Loop.Background(func() error {
		for segment, size := range fresh {
			fresh[segment] = alignedLength(p.session.PID, size)
		}
		return nil
	}, finish)
}
