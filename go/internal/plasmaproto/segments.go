package plasmaproto

import (
	"github.com/tfplasma/tfplasma/go/internal/objects"
	"github.com/tfplasma/tfplasma/go/internal/shm"
)

// A Plasma client maps all of each file that it is sent, and a core dump of it would read every
// hole. So it is told of "files" that are prefixes of the arena, each twice the one before.

func (p *Peer) segmentSize(segment int32) int64 {
	first := (p.Table.Capacity()/shm.HugePage + 1) * shm.HugePage
	return min(first<<(segment-1), int64(len(p.Arena.Bytes())))
}

// announcedSize allows for the eight bytes that the client subtracts.
func (p *Peer) announcedSize(segment int32) int64 { return p.segmentSize(segment) + 8 }

func (p *Peer) specOf(ref objects.Ref) spec {
	segment := int32(1)
	for p.segmentSize(segment) < ref.Offset+ref.Size() {
		segment++
	}
	return spec{segment, ref}
}

// sendSegment must follow each reply that names the segment. The client expects its descriptor once.
func (p *Peer) sendSegment(segment int32) {
	if !p.segmentsSent[segment] {
		p.segmentsSent[segment] = true
		p.transport.SendWithFD([]byte{0}, p.Arena.FD())
	}
}
