package queues

import (
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// latest is a latest value. Each write replaces the one element, under the next version, and a reader only peeks.
type latest struct {
	*queue
	current *item
	version int64
}

func setUpLatest(q *queue) {
	// A writer must never wait for a reader.
	q.kind, q.traits = &latest{queue: q}, traits{failsWhenStuck: true, whyNotClosed: endsWithDeletion}
}

func (l *latest) admit(d *draft) (hasRoom bool, err error) {
	if _, err := as[wire.ToLatest](l.queue, d.To); err != nil {
		return false, err
	}
	return true, checkElement(d.spec, d.tensors)
}

func (l *latest) add(d *draft) {
	d.rows, d.incompleteRows = 1, 1 // No take frees it, so it counts as incomplete.
	d.updateState()
	l.drop(readyItems)
	l.current, l.version = &item{parts: []part{{chunk: d.chunk}}}, l.version+1
	d.version = l.version
}

func (l *latest) checkTake(t *taker) error {
	newer, err := as[wire.Newer](l.queue, t.what)
	if t.peeks = true; newer.Version < 0 {
		return invalid("%s: a version cannot be %d", l.Spec, newer.Version)
	}
	return err
}

func (l *latest) choose(t *taker) ([]*item, reason, error) {
	newer := t.what.(wire.Newer)
	if newer.Version > 0 && newer.Incarnation != 0 && newer.Incarnation != l.Incarnation {
		t.what, newer = wire.Newer{}, wire.Newer{}
		t.notify("%s was deleted, or its store was restarted, so its versions count from 1 again.", l.Spec)
	}
	if l.current == nil || l.version <= newer.Version {
		return nil, forVersion, nil
	}
	c := l.current.parts[0].chunk
	named := len(t.spec.Components) > 0 && t.spec.Components[0].Name != ""
	if named && !sameLeaves(t.spec.Components, c.components) {
		return nil, answered, invalid("%s: version %d has other names or dtypes than were asked for", l.Spec, l.version)
	}
	return []*item{l.current}, answered, checkElement(t.spec, c.tensors)
}

func (l *latest) handOver(_ *taker, items []*item) handover {
	c := items[0].parts[0].chunk
	h := wholeChunk(c, c.components)
	h.Version = l.version
	return h
}

func (l *latest) status() status {
	s := status{version: l.version, cause: fmt.Sprintf("it is at version %d", l.version)}
	if l.current != nil {
		s.ready = 1
	}
	return s
}

func (l *latest) drop(itemState) {
	if l.current != nil {
		l.releaseParts(l.current)
		l.current = nil
	}
}
