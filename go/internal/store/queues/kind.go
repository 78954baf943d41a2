package queues

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// kinds sets up each kind of queue. A function here must set the queue's kind and traits.
var kinds = map[wire.Kind]func(*queue){
	wire.Area:     setUpAreaOrGroup,
	wire.Barrier:  setUpBarrier,
	wire.Sequence: setUpSequence,
	wire.Service:  setUpService,
	wire.Latest:   setUpLatest,
	wire.Map:      setUpMap,
}

// A kind says when an item is ready and who gets it. The core does the rest: it finds room in the store, keeps the
// requests that wait, and counts holds, producers and epochs. The methods that return an error change nothing.
type kind interface {
	// admit returns an error if the queue cannot accept a write, and otherwise whether its own limits leave room for
	// that now. The core asks when the write comes, whenever it tries the write again, and at its commit.
	admit(d *draft) (hasRoom bool, err error)
	// add puts a filled draft into the queue, and makes ready the items that it completes.
	add(d *draft)

	// checkTake returns an error if the queue could never serve a take.
	checkTake(t *taker) error
	// choose returns the items for a take, or else what it waits for, or else its error.
	choose(t *taker) ([]*item, reason, error)
	// handOver says where the chosen items lie, and how to remove them.
	handOver(t *taker, items []*item) handover

	status() status
	// drop discards the items that are ready, or those that are not.
	drop(which itemState)
}

// A readerTracker is a kind that remembers its readers from one take to the next.
type readerTracker interface {
	// begin follows the arrival of a take, and abandon follows its failure.
	begin(t *taker)
	abandon(t *taker, err error)
	// leave forgets a reader that has stopped, and forget all those of a connection. Unknown ones are ignored.
	leave(id iteratorID)
	forget(m *Member)
}

// traits are what the core must know of a kind.
type traits struct {
	shapes shapeRule
	// servesInOrder says that a take, or a write that waits for room, holds up the later ones.
	servesInOrder bool
	// failsWhenStuck says that a write fails, and does not wait, if no take could make room for it in the store.
	failsWhenStuck bool
	// whyNotClosed ends the error for a close. It is empty if the queue can be closed.
	whyNotClosed string
	// closesOnce says that a second close is an error, unless it is the first to cancel.
	closesOnce bool
	// afterChange follows each change to the queue, unless it is nil.
	afterChange func()
}

const endsWithDeletion = "ends when it is deleted"

// A shapeRule says how far the first declaration of a queue's components binds its later clients.
type shapeRule uint8

const (
	undeclared  shapeRule = iota // Each write has components of its own.
	looseShapes                  // The dtypes and names are fixed, and a shape may have unknown dimensions.
	exactShapes                  // The shapes are fixed too, and have no empty dimension.
)

type itemState uint8

const (
	readyItems itemState = iota
	incompleteItems
)

// A status is what reports and errors say of a queue's items.
type status struct {
	ready, incomplete int
	version, expired  int64
	cause             string // It says why no item is ready, if the kind knows.
}

// A handover is the answer to a take. The core adds the holds, and what it knows itself.
type handover struct {
	wire.Taken
	chunks   []*chunk
	lendable bool // The reader could use the chunks as they are, with no copy.
	// remove takes the items out of the queue, and restore puts them back. A peek calls neither.
	remove, restore func()
}

// wholeChunk returns the handover of an element that is one chunk.
func wholeChunk(c *chunk, components []wire.Component) handover {
	taken := wire.Taken{Chunks: []wire.Ref{c.Ref}, Components: components}
	return handover{Taken: taken, chunks: []*chunk{c}, lendable: true}
}

// as returns an address or a selector as the type that a kind expects, or an error.
func as[Expected any](q *queue, given any) (Expected, error) {
	expected, is := given.(Expected)
	if !is {
		return expected, invalid("%s takes a %T, and not a %T", q.Spec, expected, given)
	}
	return expected, nil
}
