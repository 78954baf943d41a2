package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// policies makes the policy of each kind of queue. No other code asks which kind a queue is.
var policies = map[wire.Kind]func(*queue) policy{
	wire.Area:     newAreaOrGroup,
	wire.Barrier:  func(q *queue) policy { return &barrier{stream: stream{queue: q}, incomplete: map[string]*item{}} },
	wire.Sequence: newSequence,
	wire.Service:  newService,
	wire.Latest:   func(q *queue) policy { return &latest{queue: q, receipts: map[iteratorID]int64{}} },
	wire.Map:      newKeyed,
}

// A policy is what makes one kind of queue differ from another. The methods that check or choose
// change nothing, and those that change something cannot fail.
type policy interface {
	declarationRules
	writeRules
	readRules

	// sizes counts the items that are ready, and those that are not ready yet.
	sizes() (ready, incomplete int)
	// explain says why no item is ready, or returns "" if the policy knows no cause.
	explain() string
	// clear drops the ready items.
	clear()
	// checkClose returns an error if the queue cannot be closed in this way.
	checkClose(cancel bool) error
	// cancel drops the incomplete items, and refuses whatever would have completed them.
	cancel()
	// forget follows the end of a connection that has visited the queue.
	forget(m *Member)
}

type declarationRules interface {
	// checkShape returns an error unless spec may declare the shape of its component at index.
	checkShape(spec wire.Spec, index int) error
	// shapesAgree reports whether a client that wants one shape may use a queue that has another.
	shapesAgree(has, wanted wire.Shape) bool
	// knownComponents returns the components with their shapes, or false if those are not known yet.
	knownComponents() ([]wire.Component, bool)
	// fixesComponents reports whether all elements must have the components that were first declared.
	fixesComponents() bool
}

// writeRules say when an item is ready.
type writeRules interface {
	// checkDraft returns an error if a queue with this declaration could never take the draft.
	checkDraft(declared wire.Spec, d *draft) error
	// writerOf returns who the draft counts for when an epoch ends.
	writerOf(d *draft) (writer, error)
	// refuses returns an error if the queue, as it is now, cannot take the draft.
	refuses(d *draft) error
	// hasRoom reports whether the queue's own limits leave room for the draft.
	hasRoom(d *draft) bool
	// failsWhenStuck reports whether a write fails, and does not wait, if no take could make room
	// for it in the store.
	failsWhenStuck() bool
	// add puts a filled draft into the queue, and makes ready the items that it completes.
	add(d *draft)
}

// readRules say who gets an item.
type readRules interface {
	// checkTake returns the take as the queue will serve it, or an error if it never can.
	checkTake(t *taker) (wire.Take, error)
	// begin follows the checks of a take, and abandon follows its failure.
	begin(t *taker)
	abandon(t *taker, err error)
	// servesInOrder reports whether a take, or a write that waits for room, holds up the later ones.
	servesInOrder() bool
	// choose returns the items for a take, or else what it waits for, or else its error. It may move
	// an iterator on to another epoch.
	choose(t *taker) ([]*item, reason, error)
	// describe tells a reader where the items lie. It also returns their chunks, and whether the
	// reader may be lent those as they are.
	describe(items []*item) (taken wire.Taken, chunks []*chunk, lendable bool)
	// remove takes chosen items out of the queue, and restore puts them back.
	remove(t *taker, items []*item)
	restore(t *taker, items []*item)
	// leave forgets an iterator that was dropped. An unknown one is ignored.
	leave(id iteratorID)
	// errTooFew is the error of a take that wants more than a closed queue has available.
	errTooFew(wanted, available int64) error
}

// followerRules belong to a policy whose queue depends on others, or others on it.
type followerRules interface {
	// follow comes after each change to the queue.
	follow()
}

// dependentRules belong to a policy whose queue gets its items from another.
type dependentRules interface {
	// findSource is part of Registry.lookUp, and declareSource of Member.declare.
	findSource(spec wire.Spec) error
	declareSource(m *Member, spec wire.Spec)
	// noteOpened follows an Open request.
	noteOpened(m *Member)
}

// reportRules belong to a policy that has more to report than its sizes.
type reportRules interface {
	addToReport(report *stats.Queue)
}
