package queues

import (
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// area is a staging area. An element is ready as soon as it is put, and goes to the reader that has waited longest.
// In a lane it goes to the reader that is quickest.
type area struct {
	stream
	grouping
	newest []layout.Tensor // They are those of the last element that was added.
}

func (a *area) admit(d *draft) (hasRoom bool, err error) {
	if _, err := as[wire.ToArea](a.queue, d.To); err != nil {
		return false, err
	}
	declared := a.merged(d.spec)
	for _, spec := range [...]wire.Spec{declared, d.spec} {
		if err := checkElement(spec, d.tensors); err != nil {
			return false, err
		}
	}
	if err := checkMemoryLimit(declared, d); err != nil {
		return false, err
	}
	if a.closed {
		return false, a.errClosed()
	}
	return a.isWithinLimits(a.longestBacklog(), d), nil
}

func (a *area) add(d *draft) {
	d.rows = 1
	d.updateState()
	it := &item{epoch: a.writeEpoch, arrival: a.nextArrival(), parts: []part{{chunk: d.chunk}}}
	if len(a.groups) > 0 {
		a.share(it)
	} else {
		a.addReady(it)
	}
	a.commonShapes.widen(d.tensors)
	a.newest = d.tensors
}

func (a *area) checkTake(t *taker) error { return a.checkSingleTake(t) }

func (s *stream) checkSingleTake(t *taker) error {
	if peek, is := t.what.(wire.Peek); is {
		t.peeks, t.Count, t.Reader, t.Origin = true, peek.Index, peek.Reader, peek.Origin
	} else if t.Count != 1 {
		return invalid("%s: cannot take %d elements at once", s.Spec, t.Count)
	}
	return s.checkNext(t)
}

func (a *area) choose(t *taker) ([]*item, reason, error) {
	if len(a.groups) > 0 {
		return nil, answered, a.errHasGroups()
	}
	return a.chooseDeclared(t)
}

// chooseDeclared leaves an element in its queue if it is not what the reader has declared.
func (s *stream) chooseDeclared(t *taker) ([]*item, reason, error) {
	items, waitsFor, err := s.choose(t)
	if len(items) > 0 {
		err = checkElement(t.spec, items[0].parts[0].tensors)
	}
	return items, waitsFor, err
}

func (a *area) handOver(t *taker, items []*item) handover {
	return a.withRemoval(t, items, wholeChunk(items[0].parts[0].chunk, a.Components))
}

// status names the group that is furthest behind.
func (a *area) status() status {
	longest := a.longestBacklog()
	for _, g := range a.groups {
		if longest > 0 && len(g.ready) == longest {
			return status{ready: longest, cause: fmt.Sprintf("%s has %d elements to read", g.Spec, longest)}
		}
	}
	return status{ready: longest}
}

func (a *area) drop(which itemState) {
	if which == readyItems {
		a.discard(a.takeAll())
		for _, g := range a.groups {
			g.drop(which)
		}
	}
}
