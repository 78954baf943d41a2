package objects

import "encoding/hex"

// An ID names an object, from its creation until it is deleted, evicted or aborted.
type ID [20]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// A Handle names one object for good, whatever later objects take its ID.
type Handle uint64

// A Digest is Plasma's hash of an object.
type Digest [8]byte

// A Ref tells a holder where an object lies. Its metadata follows its data.
type Ref struct {
	Handle       Handle
	Offset       int64
	DataSize     int64
	MetadataSize int64
}

// Size is what the object takes of the capacity.
func (r Ref) Size() int64 { return r.DataSize + r.MetadataSize }

type state uint8

const (
	created state = iota // Its writer is filling it.
	sealed
	abandoned // It has lost its ID, but its writer may still reclaim it.
	removed   // It has lost its ID, and waits for its last holder.
)

// An object takes 112 bytes, which is one of the sizes that Go allocates.
type object struct {
	Ref
	id        ID
	state     state
	pinned    bool
	doomed    bool // Deleted while held.
	backing   bool // Its memory is not ready.
	unnamed   bool // It belongs to a queue, and never had an ID.
	spilled   bool // Its bytes are in Table.spill, and it takes none of the capacity.
	hasDigest bool
	inQuota   bool // It is on a quota's list, in place of the LRU's.
	digest    Digest
	holders   int32    // Sessions, however many holds each has.
	writer    *Session // Until it is sealed or removed.

	createdAt, sealedAt int64 // Unix nanoseconds.
	older, newer        *object
}

// An lru lists the objects that may be evicted, in the order in which they became so.
type lru struct {
	oldest, newest *object
	bytes          int64
}

func (l *lru) push(o *object) {
	o.older = l.newest
	if l.newest != nil {
		l.newest.newer = o
	} else {
		l.oldest = o
	}
	l.newest = o
	l.bytes += o.Size()
}

// drop removes o if it is listed.
func (l *lru) drop(o *object) {
	if o.older == nil && l.oldest != o {
		return
	}
	if o.older != nil {
		o.older.newer = o.newer
	} else {
		l.oldest = o.newer
	}
	if o.newer != nil {
		o.newer.older = o.older
	} else {
		l.newest = o.older
	}
	o.older, o.newer = nil, nil
	l.bytes -= o.Size()
}
