package plasmaproto

import (
	"errors"
	"fmt"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// These are the types of Plasma's requests. A reply's type is its request's plus one.
const (
	disconnect         = 0
	create             = 1
	createAndSeal      = 3
	abort              = 5
	seal               = 7
	get                = 9
	release            = 11 // No reply.
	deleteObjects      = 13
	contains           = 15
	list               = 17
	connect            = 19
	evict              = 21
	subscribe          = 23 // No reply.
	setOptions         = 28
	debugString        = 30
	createAndSealBatch = 32
	refreshLRU         = 34
)

// A request has the checked fields of any of Plasma's requests. Its slices point into the message.
type request struct {
	ids      []wire.ID
	number   int64 // A timeout, a quota, or bytes to evict.
	eviction objects.Eviction
	device   int32
	contents []content // One for each ID of a create or seal.
}

type content struct {
	dataSize, metadataSize int64
	data, metadata         []byte
	digest                 *objects.Digest
}

func (r request) size() (bytes int64) {
	for _, c := range r.contents {
		bytes += c.dataSize + c.metadataSize
	}
	return bytes
}

// malformed is what the table's methods panic with when a field is invalid. parseRequest recovers it.
type malformed string

func parseRequest(kind uint32, body []byte) (r request, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case malformed:
			err = errors.New(string(cause))
		default: // The flatbuffers package checks no bounds, so a damaged message makes it panic.
			err = fmt.Errorf("a message of type %d is damaged", kind)
		}
	}()
	switch kind {
	case disconnect, list, connect, subscribe, debugString:
		return r, nil
	}
	t := table{flatbuffers.Table{Bytes: slices.Clip(body), Pos: flatbuffers.GetUOffsetT(body)}}
	switch kind {
	case create:
		r.ids, r.eviction, r.device = t.id(0), t.eviction(1), t.GetInt32Slot(slot(4), 0)
		r.contents = []content{{dataSize: t.number(2), metadataSize: t.number(3)}}
	case createAndSeal:
		r.ids, r.eviction = t.id(0), t.eviction(1)
		r.contents = []content{newContent(t.bytes(2), t.bytes(3), t.bytes(4))}
	case createAndSealBatch:
		r.ids, r.eviction = t.ids(0), t.eviction(1)
		data, metadata, digests := t.vector(2), t.vector(3), t.vector(4)
		for i := range r.ids {
			r.contents = append(r.contents, newContent(data[i], metadata[i], digests[i]))
		}
	case seal:
		r.ids, r.contents = t.id(0), []content{newContent(nil, nil, t.bytes(1))}
	case abort, release, contains:
		r.ids = t.id(0)
	case get:
		r.ids, r.number = t.ids(0), t.number(1)
	case deleteObjects:
		r.ids = t.ids(1)
	case refreshLRU:
		r.ids = t.ids(0)
	case evict:
		r.number = t.number(0)
	case setOptions:
		r.number = t.number(1)
	default:
		return r, fmt.Errorf("there is no request of type %d", kind)
	}
	return r, nil
}

func newContent(data, metadata, digest []byte) content {
	c := content{dataSize: int64(len(data)), metadataSize: int64(len(metadata)), data: data, metadata: metadata}
	if len(digest) == len(objects.Digest{}) {
		c.digest = new(objects.Digest(digest))
	}
	return c
}

type table struct{ flatbuffers.Table }

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) number(field int) int64 { return t.GetInt64Slot(slot(field), 0) }

func (t table) eviction(field int) objects.Eviction {
	if t.GetBoolSlot(slot(field), false) {
		return objects.EvictAFifth
	}
	return objects.EvictNothing
}

func (t table) bytesAt(position flatbuffers.UOffsetT) []byte {
	start := t.Indirect(position)
	return t.Bytes[int(start)+4:][:t.GetUint32(start)]
}

func (t table) bytes(field int) []byte {
	if offset := t.Offset(slot(field)); offset != 0 {
		return t.bytesAt(t.Pos + flatbuffers.UOffsetT(offset))
	}
	return nil
}

func (t table) vector(field int) (items [][]byte) {
	offset := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if offset == 0 {
		return nil
	}
	first, count := t.Vector(offset), t.VectorLen(offset)
	if err := wire.CheckIDCount(count); err != nil {
		panic(malformed(err.Error()))
	}
	for i := range flatbuffers.UOffsetT(count) {
		items = append(items, t.bytesAt(first+4*i))
	}
	return items
}

func toID(bytes []byte) wire.ID {
	if len(bytes) != len(wire.ID{}) {
		panic(malformed(fmt.Sprintf("an object id must have 20 bytes, not %d", len(bytes))))
	}
	return wire.ID(bytes)
}

func (t table) id(field int) []wire.ID { return []wire.ID{toID(t.bytes(field))} }

func (t table) ids(field int) (ids []wire.ID) {
	for _, bytes := range t.vector(field) {
		ids = append(ids, toID(bytes))
	}
	return ids
}
