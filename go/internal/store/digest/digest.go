// Package digest computes Plasma's hashes of objects, when someone first asks for them.
//
// It works on the event loop, a little in each round. Another goroutine would have to hold the object,
// and that could make a put fail that should have evicted it.
package digest

import (
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	bytesPerRound = 512 << 10
	objectCost    = 256 // Looking at an object counts as this many of a round's bytes.

	// Plasma hashes data of this size and more as eight equal chunks and a remainder.
	chunkedSize = 1 << 20
	chunks      = 8
)

// Ensure calls done, perhaps at once, when each object in infos has a digest, is unsealed or has been
// removed. It gives up, and does not call done, once wanted returns false.
func Ensure(store protocol.Store, infos []wire.Info, wanted func() bool, done func()) {
	var h hasher
	var round func()
	round = func() {
		if !wanted() {
			return
		}
		for budget := bytesPerRound; len(infos) > 0; infos, h, budget = infos[1:], (hasher{}), budget-objectCost {
			data, metadata, unhashed := store.Table.Unhashed(infos[0].ID, infos[0].Handle)
			if budget <= 0 || unhashed && !h.advance(data, metadata, &budget) {
				store.Loop.AfterNextRound(round)
				return
			}
			if unhashed {
				store.Table.SetDigest(infos[0].ID, h.sum())
			}
		}
		done()
	}
	round()
}

// A hasher hashes one object over several rounds. It keeps a position and no slice, because the object
// moves if it is written to disk and read back.
type hasher struct {
	whole, chunk xxhash.Digest
	started      bool
	part, offset int
}

// advance hashes up to budget bytes, and reports whether the object is finished.
func (h *hasher) advance(data, metadata []byte, budget *int) bool {
	if !h.started {
		h.started = true
		h.whole.Reset()
		h.chunk.Reset()
	}
	parts := [][]byte{data, metadata}
	if len(data) >= chunkedSize {
		size := len(data) / (64 * chunks) * 64
		parts = nil
		for i := range chunks {
			parts = append(parts, data[i*size:][:size])
		}
		parts = append(parts, data[chunks*size:], metadata)
	}
	for ; h.part < len(parts); h.part, h.offset = h.part+1, 0 {
		isChunk := len(data) >= chunkedSize && h.part <= chunks
		target := &h.whole
		if isChunk {
			target = &h.chunk
		}
		rest := parts[h.part][h.offset:]
		n, _ := target.Write(rest[:min(len(rest), *budget)])
		if h.offset, *budget = h.offset+n, *budget-n; n < len(rest) {
			return false
		}
		if isChunk {
			_, _ = h.whole.Write(binary.LittleEndian.AppendUint64(nil, h.chunk.Sum64()))
			h.chunk.Reset()
		}
	}
	return true
}

// Of returns the digest of an object. It may run on any goroutine.
func Of(data, metadata []byte) objects.Digest {
	var h hasher
	budget := math.MaxInt
	h.advance(data, metadata, &budget)
	return h.sum()
}

func (h *hasher) sum() objects.Digest {
	return objects.Digest(binary.LittleEndian.AppendUint64(nil, h.whole.Sum64()))
}
