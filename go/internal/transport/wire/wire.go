// Package wire is the native protocol: its types, limits and codes, and their encoding. Clients and the store share
// it, so it imports no other package of ours.
//
// protocol.yaml defines the protocol, and the files that end in _gen.go are generated from it. The other files have
// the framing and the primitive types, as cc/client/wire.h does for C++.
package wire

//go:generate go run ../wiregen ../../../..

import "encoding/binary"

const (
	// HelloSize is the size of the client's greeting: Magic, and a Hello.
	HelloSize = 16
	// HeaderSize is the size of a frame's header.
	HeaderSize = 16
)

// A Header starts each frame.
type Header struct {
	Size    uint64 // It counts the body only.
	Request uint32 // The client chooses this number, and the reply repeats it.
	Kind    uint32 // In a reply it is a Code.
}

// ParseHeader reads the first HeaderSize bytes of b.
func ParseHeader(b []byte) Header {
	order := binary.LittleEndian
	return Header{order.Uint64(b), order.Uint32(b[8:]), order.Uint32(b[12:])}
}

// CheckVersions refuses a client and a store of different releases.
func CheckVersions(client, store uint32) error {
	if client != store {
		return Errorf(Unavailable, "the client speaks version %d of the protocol, and the store version %d. "+
			"Install one release of tfplasma for both, and restart the store", client, store)
	}
	return nil
}

// CheckSize refuses a request body that is too large for a store of this capacity.
func CheckSize(size uint64, capacity int64) error {
	if limit := uint64(capacity) + FrameAllowance; size > limit {
		return Errorf(InvalidArgument, "a request may have at most %d bytes, not %d", limit, size)
	}
	return nil
}
