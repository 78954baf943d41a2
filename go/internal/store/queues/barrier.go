package queues

import (
	"math"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// barrier is what only a barrier uses. Its errors have TensorFlow's phrases.
type barrier struct {
	incomplete map[string]*item
	inserts    int64 // That brought a new key.
	cancelled  bool
}

func (q *queue) checkRows(d *draft) error {
	if d.Component < 0 || d.Component >= len(q.Components) {
		return invalid("The component ID is out of range %d > num_components (= %d)", d.Component, len(q.Components))
	}
	want, got := q.Components[d.Component], d.tensors[0]
	switch {
	case len(d.Keys) > objects.MaxIDs || slices.ContainsFunc(d.Keys, func(key string) bool { return len(key) > maxNameSize }):
		return invalid("an insert may have at most %d keys, of at most %d bytes", objects.MaxIDs, maxNameSize)
	case len(d.tensors) != 1 || got.DType != want.DType:
		return invalid("Signature mismatch: component %d of %s is %s, not %s", d.Component, q.Spec, want.DType, got.DType)
	case len(got.Shape) == 0 || got.Shape[0] != int64(len(d.Keys)):
		return invalid("%s: values of shape %s do not have one row for each of %d keys", q.Spec, Shape(got.Shape), len(d.Keys))
	case len(d.Keys) > 0 && slices.Contains(got.Shape, 0):
		return invalid("Tensors with no elements are not supported %s", Shape(got.Shape))
	case len(d.Keys) > 0 && !slices.Equal(got.Shape[1:], want.Shape):
		return invalid("Shape mismatch in tuple component %d. Expected %s, got %s", d.Component+2, want.Shape, Shape(got.Shape[1:]))
	}
	return nil
}

func (q *queue) refusesKeys(component int, keys []string) error {
	if q.cancelled || q.closed && len(keys) > 0 && len(q.incomplete) == 0 {
		return status.Errorf(status.Cancelled, "%s is closed.  Pending enqueues cancelled: %t.  Number of new insertions: %d.  Number of incomplete keys: %d.",
			q.Spec, q.cancelled, len(keys), len(q.incomplete))
	}
	// For each key of this call so far: whether it is still incomplete, or was completed and forgotten.
	stillIncomplete := make(map[string]bool, len(keys))
	for _, key := range keys {
		it := q.incomplete[key]
		repeated, seen := stillIncomplete[key]
		missing := len(q.Components)
		switch {
		case repeated || !seen && it != nil && it.parts[component].chunk != nil:
			return invalid("Key %s already has a value for component %d in %s", key, component, q.Spec)
		case !seen && it != nil:
			missing = it.missing
		case q.closed:
			return status.Errorf(status.Cancelled, "%s is closed, but attempted to insert a brand new key: %s.  Pending enqueues cancelled: false.", q.Spec, key)
		}
		stillIncomplete[key] = missing > 1
	}
	return nil
}

// insert adds rows that refusesKeys has just passed.
func (q *queue) insert(d *draft) {
	if q.incomplete == nil {
		q.incomplete = map[string]*item{}
	}
	before := q.inserts
	d.rows, d.incomplete = len(d.Keys), len(d.Keys)
	var completed []*item
	for row, key := range d.Keys {
		it := q.incomplete[key]
		if it == nil {
			q.lastSeq++
			it = &item{index: math.MinInt64 + before, seq: q.lastSeq, key: key, parts: make([]part, len(q.Components)), missing: len(q.Components)}
			q.incomplete[key], q.inserts = it, before+1
		}
		it.parts[d.Component] = part{d.chunk, row}
		if it.missing--; it.missing == 0 {
			q.retire(it)
			it.epoch, completed = q.writeEpoch, append(completed, it)
		}
	}
	d.review()
	q.addReady(completed...)
}

// retire ends an item's time as an incomplete key.
func (q *queue) retire(it *item) {
	delete(q.incomplete, it.key)
	for _, p := range it.parts {
		if p.chunk != nil {
			if p.incomplete--; p.incomplete == 0 {
				p.review()
			}
		}
	}
}

func (q *queue) dropIncomplete() {
	for _, it := range q.incomplete {
		q.retire(it)
		q.forget(it)
	}
}
