// Package wire encodes the native protocol, which docs/protocol.md specifies.
// cc/client/wire.h is its counterpart in C++.
package wire

import (
	"encoding/binary"

	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

const (
	// Magic opens a connection. A Plasma client opens with eight zeros instead.
	Magic = "TFPLASMA"
	// SocketVersion of the protocol sends frames over the socket.
	SocketVersion = 1
	// RingVersion sends the same frames through a ring.
	RingVersion = 2
	// Version is the newest.
	Version = RingVersion
	// HelloSize is the size of the client's greeting: Magic, and its newest version in eight bytes.
	HelloSize = 16
	// HeaderSize is the size of a frame's header.
	HeaderSize = 16
	// InlineLimit is the largest object that clients send inside a request. Past it, a second
	// round trip costs less than the socket's copies.
	InlineLimit = 32 << 10
	// MaxSurveyIDs is the most objects in one survey.
	MaxSurveyIDs = 1024
)

// The kinds of request. A reply's kind is its status code.
const (
	Create uint32 = iota + 1
	Seal
	Abort
	Put
	Get
	Release // No reply.
	Cancel  // No reply of its own.
	Contains
	Delete
	Pin
	List
	Adopt
	Forked // No reply.
	Reclaim
	Evict
	SetQuota
	Hash
	Describe
	Open
	Offer
	Commit
	Take
	Control
	GiveUp // No reply.
	Inspect
	Survey
	Lock
	Unlock // No reply.
)

// A Header starts each frame.
type Header struct {
	Size    uint64 // Of the body.
	Request uint32 // Chosen by the client, and repeated in the reply.
	Kind    uint32
}

// ParseHeader reads the first HeaderSize bytes of b.
func ParseHeader(b []byte) Header {
	return Header{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint32(b[8:]), binary.LittleEndian.Uint32(b[12:])}
}

// Hello returns the client's greeting.
func Hello(version uint64) []byte { return binary.LittleEndian.AppendUint64([]byte(Magic), version) }

// CheckSize refuses a request body that is too large for a store of this capacity.
func CheckSize(size uint64, capacity int64) error {
	if limit := uint64(capacity) + 64<<20; size > limit {
		return status.Errorf(status.InvalidArgument, "a request may have at most %d bytes, not %d", limit, size)
	}
	return nil
}
