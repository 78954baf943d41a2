package queues

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// area is what only a staging area uses.
type area struct {
	reserved int64   // Drafts.
	counted  int64   // The bytes of drafts and ready items, as TensorFlow counts them.
	seen     []Shape // What all elements so far have had in common.
}

// checkElement checks an element against the area's declaration and its writer's, and counts it.
func (q *queue) checkElement(writer Spec, c *chunk) error {
	for _, spec := range []Spec{q.Spec, writer} {
		if err := spec.fits(c.tensors); err != nil {
			return err
		}
	}
	for _, t := range c.tensors {
		c.counted += t.Size
		if t.DType == layout.String { // TensorFlow has 24 bytes for each where we have 8.
			table, _ := layout.ByteSize(t.DType, t.Shape)
			c.counted += 2 * table
		}
	}
	if q.MemoryLimit != 0 && c.counted > q.MemoryLimit {
		return status.Errorf(status.ResourceExhausted,
			"Attempted to insert tensors with combined size of '%d' bytes into %s with a memory limit of '%d'.", c.counted, q.Spec, q.MemoryLimit)
	}
	return nil
}

func (q *queue) hasRoom(counted int64) bool {
	return (q.Capacity == 0 || int64(len(q.ready))+q.reserved < q.Capacity) &&
		(q.MemoryLimit == 0 || q.counted+counted <= q.MemoryLimit)
}

func (q *queue) stage(c *chunk) {
	c.rows = 1
	c.review()
	q.lastSeq++
	q.addReady(&item{epoch: q.writeEpoch, seq: q.lastSeq, parts: []part{{chunk: c}}})
	for i, t := range c.tensors {
		if i == len(q.seen) {
			q.seen = append(q.seen, slices.Clone(t.Shape))
		}
		if len(q.seen[i]) != len(t.Shape) {
			q.seen[i] = nil
		}
		for axis, size := range q.seen[i] {
			if axis == 0 || size != t.Shape[axis] { // The last batch is often short.
				q.seen[i][axis] = -1
			}
		}
	}
}

// knownComponents returns the components, with the shapes seen where no rank is declared.
func (q *queue) knownComponents() (components []Component, known bool) {
	components = slices.Clone(q.Components)
	for i, c := range components {
		if c.Shape == nil {
			if q.seen == nil {
				return nil, false
			}
			components[i].Shape = q.seen[i]
		}
	}
	return components, len(components) > 0
}
