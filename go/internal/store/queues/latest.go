package queues

import (
	"fmt"
	"maps"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// latest is the policy of a latest value. Each write replaces the one element, under the next version. A reader peeks
// at it, once its version is above the take's count.
//
// A commit has no reply that could carry the version. So a writer gives its offer a ticket as the producer, and then
// takes nothing with that ticket as the reader. The epoch of the answer is the version.
type latest struct {
	*queue
	current  *item
	version  int64
	receipts map[iteratorID]int64
}

func (*latest) checkShape(wire.Spec, int) error   { return nil }
func (*latest) shapesAgree(_, _ wire.Shape) bool  { return true }
func (*latest) fixesComponents() bool             { return false }
func (*latest) writerOf(d *draft) (writer, error) { return d.member, nil }
func (*latest) refuses(*draft) error              { return nil }
func (*latest) hasRoom(*draft) bool               { return true }

// failsWhenStuck is true because a writer must never wait for a reader.
func (*latest) failsWhenStuck() bool { return true }

func (l *latest) knownComponents() ([]wire.Component, bool) {
	if l.current == nil {
		return nil, false
	}
	c := l.current.parts[0].chunk
	var shapes []wire.Shape
	for _, t := range c.tensors {
		shapes = append(shapes, append(wire.Shape{}, t.Shape...))
	}
	return withShapes(c.components, shapes), true
}

func (l *latest) checkDraft(_ wire.Spec, d *draft) error {
	if len(l.receipts) >= perConnectionLimit {
		return wire.Errorf(wire.ResourceExhausted, "%s: too many writers have yet to learn their versions", l.Spec)
	}
	return checkElement(d.spec, d.tensors)
}

func (l *latest) add(d *draft) {
	// No take frees it, so it counts as incomplete.
	d.rows, d.incompleteRows, d.components = 1, 1, d.spec.Components
	d.updateState()
	l.clear()
	l.current, l.version = &item{parts: []part{{chunk: d.chunk}}}, l.version+1
	if d.Producer != 0 {
		l.visitOf(d.member)
		l.receipts[iteratorID{d.member, d.Producer, 0}] = l.version
	}
}

func (l *latest) checkTake(t *taker) (wire.Take, error) {
	if t.iterates() || !t.Peek && t.Count != 0 {
		return t.Take, invalid("%s can only be peeked at", l.Spec)
	}
	return t.Take, nil
}

func (l *latest) begin(t *taker) {
	if t.Count > 0 && t.isOfEarlierQueue() {
		t.Count = 0
		t.notify("%s was deleted, or its store was restarted, so its versions count from 1 again.", l.Spec)
	}
}

func (l *latest) choose(t *taker) ([]*item, reason, error) {
	if !t.Peek {
		version, found := l.receipts[t.iteratorID()]
		if l.leave(t.iteratorID()); !found {
			return nil, answered, errDeleted(l.Spec)
		}
		t.Epoch = version
		return nil, answered, nil
	}
	if l.current == nil || l.version <= t.Count {
		return nil, forVersion, nil
	}
	t.Epoch = l.version
	c := l.current.parts[0].chunk
	named := len(t.spec.Components) > 0 && t.spec.Components[0].Name != ""
	if named && !sameLeaves(t.spec.Components, c.components) {
		return nil, answered, invalid("%s: version %d has other names or dtypes than were asked for", l.Spec, l.version)
	}
	return []*item{l.current}, answered, checkElement(t.spec, c.tensors)
}

func (*latest) describe(items []*item) (wire.Taken, []*chunk, bool) {
	if len(items) == 0 {
		return wire.Taken{}, nil, false
	}
	c := items[0].parts[0].chunk
	return wire.Taken{Chunks: []wire.Ref{c.Ref}, Components: c.components}, []*chunk{c}, true
}

func (*latest) abandon(*taker, error)   {}
func (*latest) servesInOrder() bool     { return false }
func (*latest) remove(*taker, []*item)  {}
func (*latest) restore(*taker, []*item) {}
func (l *latest) leave(id iteratorID)   { delete(l.receipts, id) }

func (l *latest) errTooFew(_, _ int64) error { return errDeleted(l.Spec) }
func (l *latest) checkClose(bool) error      { return invalid("%s ends when it is deleted", l.Spec) }
func (*latest) cancel()                      {}

func (l *latest) sizes() (ready, incomplete int) {
	if l.current == nil {
		return 0, 0
	}
	return 1, 0
}

func (l *latest) explain() string { return fmt.Sprintf("it is at version %d", l.version) }

func (l *latest) addToReport(report *stats.Queue) { report.Version = l.version }

func (l *latest) clear() {
	if l.current != nil {
		l.releaseParts(l.current)
		l.current = nil
	}
}

func (l *latest) forget(m *Member) {
	maps.DeleteFunc(l.receipts, func(id iteratorID, _ int64) bool { return id.member == m })
}
