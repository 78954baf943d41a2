package objects

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// A Digest is Plasma's hash of an object.
type Digest [8]byte

type state uint8

const (
	draft state = iota // Its writer is filling it.
	sealed
	abandoned // It has lost its ID, but its writer may still reclaim it.
	removed   // It has lost its ID, and is freed when its last hold ends.
)

// A listing says which list an object is on, if it is on any.
type listing uint8

const (
	noList listing = iota
	lruList
	quotaList
	unsavedList
)

// An object is the table's record of some bytes in the store. It takes 112 bytes, exactly one of the sizes
// that Go allocates, so a new field costs more than its own size.
type object struct {
	wire.Ref
	id            wire.ID
	state         state
	pinned        bool
	pendingDelete bool // It was deleted, and is removed when its last hold ends.
	preparing     bool // Its pages are still being allocated, or it is being saved or loaded.
	unnamed       bool // It belongs to a queue, and never had an ID.
	spilled       bool // It is not in memory: its bytes are on the disk, or it is a draft that waits for room.
	wasRead       bool
	list          listing
	digest        Digest   // It is zero until it has been computed.
	holders       int32    // How many sessions hold it, however many holds each has.
	writer        *Session // It is nil once the object is sealed or removed.

	createdAt, sealedAt int64   // Times are nanoseconds since 1970.
	older, newer        *object // Its neighbours in its list.
}

func (o *object) hasDigest() bool { return o.digest != Digest{} }

// An lru lists objects from the least to the most recently used.
type lru struct {
	oldest, newest *object
	count, bytes   int64
}

func (l *lru) push(o *object) {
	o.older = l.newest
	if l.newest != nil {
		l.newest.newer = o
	} else {
		l.oldest = o
	}
	l.newest = o
	l.count++
	l.bytes += o.Size()
}

func (l *lru) pushOldest(o *object) {
	o.newer = l.oldest
	if l.oldest != nil {
		l.oldest.older = o
	} else {
		l.newest = o
	}
	l.oldest = o
	l.count++
	l.bytes += o.Size()
}

// drop removes o, which must be on the list.
func (l *lru) drop(o *object) {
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
	l.count--
	l.bytes -= o.Size()
}
