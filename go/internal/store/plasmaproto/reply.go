package plasmaproto

import (
	"slices"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// These are Plasma's error codes. A client aborts on one above outOfMemory, except in a delete's reply.
const (
	ok = iota
	objectExists
	objectNotFound
	outOfMemory
	objectNotSealed
	objectInUse
)

var deletionCodes = map[objects.Deletion]int32{
	objects.Deleted:          ok,
	objects.Unknown:          objectNotFound,
	objects.DeferredUnsealed: objectNotSealed,
	objects.DeferredHeld:     objectInUse,
}

func errorCode(err error) int32 {
	switch wire.CodeOf(err) {
	case wire.OK:
		return ok
	case wire.AlreadyExists:
		return objectExists
	case wire.NotFound, wire.FailedPrecondition:
		return objectNotFound
	}
	return outOfMemory
}

type offset = flatbuffers.UOffsetT

// A spec tells a client where an object lies.
type spec struct {
	segment int32
	wire.Ref
}

// A builder writes Plasma's flatbuffers. The client checks nothing for null, so every string and
// vector is written even when it is empty.
type builder struct{ *flatbuffers.Builder }

func newBuilder() builder { return builder{flatbuffers.NewBuilder(0)} }

// table writes a table with these fields, in order. Each is an offset, an int32, an int64, a bool, a
// spec, or nil to leave it out.
func (b builder) table(fields ...any) offset {
	b.StartObject(len(fields))
	for i, field := range fields {
		switch value := field.(type) {
		case offset:
			b.PrependUOffsetTSlot(i, value, 0)
		case int32:
			b.PrependInt32Slot(i, value, 0)
		case int64:
			b.PrependInt64Slot(i, value, 0)
		case bool:
			b.PrependBoolSlot(i, value, false)
		case spec:
			b.prependSpec(value)
			b.Slot(i)
		}
	}
	return b.EndObject()
}

const specSize = 48

func (b builder) prependSpec(s spec) {
	b.Prep(8, specSize)
	b.PrependInt64(0) // The device.
	b.PrependInt64(s.MetadataSize)
	b.PrependInt64(s.Offset + max(s.DataSize, 0))
	b.PrependInt64(s.DataSize)
	b.PrependInt64(s.Offset)
	b.PrependInt64(int64(s.segment))
}

func vector[T any](b builder, items []T, itemSize int, prepend func(T)) offset {
	b.StartVector(itemSize, len(items), min(itemSize, 8))
	for _, item := range slices.Backward(items) {
		prepend(item)
	}
	return b.EndVector(len(items))
}

func (b builder) id(id wire.ID) offset { return b.CreateByteString(id[:]) }

func (b builder) ids(ids []wire.ID) offset {
	strings := make([]offset, len(ids))
	for i, id := range ids {
		strings[i] = b.id(id)
	}
	return b.CreateVectorOfTables(strings)
}

// digestOf returns an object's digest, or zeros if the object was removed before anyone hashed it.
func digestOf(table *objects.Table, info wire.Info) objects.Digest {
	digest, _ := table.Digest(info.ID, info.Handle)
	return digest
}

// digest writes an object's digest, which is empty only if the object is unsealed.
func (b builder) digest(info wire.Info, digest objects.Digest) offset {
	if !info.Sealed {
		return b.CreateByteString(nil)
	}
	return b.CreateByteString(digest[:])
}

func (b builder) listing(infos []wire.Info, digests []objects.Digest) offset {
	entries := make([]offset, len(infos))
	for i, info := range infos {
		created, duration := info.CreatedAt/int64(time.Second), int64(-1)
		if info.Sealed {
			duration = info.SealedAt/int64(time.Second) - created
		}
		entries[i] = b.table(b.id(info.ID), info.DataSize, info.MetadataSize, int32(len(info.Holders)),
			created, duration, b.digest(info, digests[i]))
	}
	return b.table(b.CreateVectorOfTables(entries))
}

func (b builder) notification(table *objects.Table, change objects.Change) offset {
	entries := make([]offset, len(change.Objects))
	for i, info := range change.Objects {
		if change.Removed {
			info = wire.Info{ID: info.ID}
		}
		entries[i] = b.table(b.id(info.ID), info.DataSize, info.MetadataSize, nil, nil, nil,
			b.digest(info, digestOf(table, info)), change.Removed)
	}
	return b.table(b.CreateVectorOfTables(entries))
}

// finish returns the message whose root table is root. Before it come the header's numbers and then the
// message's size, as int64s. The result is valid until the builder is next used.
func (b *builder) finish(root offset, header ...int64) []byte {
	b.Finish(root)
	size := len(b.FinishedBytes())
	b.Prep(1, 8*(len(header)+1))
	b.PlaceInt64(int64(size))
	for _, number := range slices.Backward(header) {
		b.PlaceInt64(number)
	}
	message := b.Bytes[b.Head():]
	if len(b.Bytes) > 4<<10 { // Drop a large buffer, so that an idle connection keeps little memory.
		*b = newBuilder()
	} else {
		b.Reset()
	}
	return message
}
