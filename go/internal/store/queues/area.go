package queues

import (
	"fmt"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// area is the policy of a staging area. An element is ready as soon as it is put, and goes to the
// reader that has waited longest.
type area struct {
	stream
	grouping
	commonShapes commonShapes
	newest       []layout.Tensor // They are those of the last element that came through the store.
}

func (*area) checkShape(wire.Spec, int) error { return nil }

func (*area) shapesAgree(has, wanted wire.Shape) bool { return len(wanted) == 0 || allows(has, wanted) }

// knownComponents gives a component of no declared rank the shape that its elements have in common.
func (a *area) knownComponents() ([]wire.Component, bool) {
	components := slices.Clone(a.Components)
	for i, c := range components {
		if c.Shape == nil {
			if a.commonShapes == nil {
				return nil, false
			}
			components[i].Shape = a.commonShapes[i]
		}
	}
	return components, len(components) > 0
}

func (*area) checkDraft(declared wire.Spec, d *draft) error {
	for _, spec := range []wire.Spec{declared, d.spec} {
		if err := checkElement(spec, d.tensors); err != nil {
			return err
		}
	}
	return checkMemoryLimit(declared, d)
}

func checkMemoryLimit(declared wire.Spec, d *draft) error {
	if declared.MemoryLimit != 0 && d.limitedBytes > declared.MemoryLimit {
		return wire.Errorf(wire.ResourceExhausted,
			"Attempted to insert tensors with combined size of '%d' bytes into %s with a memory limit of '%d'.",
			d.limitedBytes, declared, declared.MemoryLimit)
	}
	return nil
}

func (a *area) refuses(*draft) error {
	if a.closed {
		return a.errClosed()
	}
	return nil
}

func (a *area) hasRoom(d *draft) bool {
	return (a.Capacity == 0 || int64(a.longestBacklog())+a.drafts+a.fedToLane() < a.Capacity) &&
		(a.MemoryLimit == 0 || a.limitedBytes+d.limitedBytes <= a.MemoryLimit)
}

func (*area) failsWhenStuck() bool { return false }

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

func (a *area) checkTake(t *taker) (wire.Take, error) { return a.checkSingleTake(t) }

func (s *stream) checkSingleTake(t *taker) (wire.Take, error) {
	if !t.Peek && t.Count != 1 {
		return t.Take, invalid("%s: cannot take %d elements at once", s.Spec, t.Count)
	}
	return t.Take, s.checkIteratorLimit(t)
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

func (a *area) describe(items []*item) (wire.Taken, []*chunk, bool) {
	c := items[0].parts[0].chunk
	return wire.Taken{Chunks: []wire.Ref{c.Ref}, Components: a.Components}, []*chunk{c}, true
}

func (a *area) errTooFew(int64, int64) error {
	return wire.Errorf(wire.OutOfRange, "%s is closed and has insufficient elements", a.Spec)
}

func (a *area) sizes() (ready, incomplete int) { return a.longestBacklog(), 0 }

func (a *area) clear() {
	a.stream.clear()
	for _, g := range a.groups {
		g.clear()
	}
}

// explain names the group that is furthest behind.
func (a *area) explain() string {
	longest := a.longestBacklog()
	for _, g := range a.groups {
		if longest > 0 && len(g.ready) == longest {
			return fmt.Sprintf("%s has %d elements to read", g.Spec, longest)
		}
	}
	return ""
}

func (*area) checkClose(bool) error { return nil }
func (*area) cancel()               {}
