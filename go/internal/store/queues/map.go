package queues

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/google/btree"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// keyed is the policy of a map staging area. A key is ready once each of its components has been put, and stays so
// until each has been taken. Its errors have TensorFlow's phrases.
//
// An offer has the key as its producer, and as its keys the index of each tensor's component, in decimal. An item's
// index is its key. A part's row is the position of the tensor in its chunk.
type keyed struct {
	*queue
	ready      *btree.BTreeG[*item]
	incomplete map[int64]*item
}

func newKeyed(q *queue) policy {
	const degree = 16
	byKey := func(a, b *item) bool { return a.index < b.index }
	return &keyed{q, btree.NewG(degree, byKey), map[int64]*item{}}
}

func (*keyed) checkShape(wire.Spec, int) error { return nil }
func (*keyed) fixesComponents() bool           { return true }
func (*keyed) failsWhenStuck() bool            { return false }

func (*keyed) shapesAgree(has, wanted wire.Shape) bool {
	return len(wanted) == 0 || allows(has, wanted)
}

func (k *keyed) knownComponents() ([]wire.Component, bool) {
	return k.Components, len(k.Components) > 0
}

func (*keyed) writerOf(d *draft) (writer, error) { return d.member, nil }

func keyOf(d *draft) int64 { return int64(d.Producer) }

// indicesOf returns the component of each of a draft's tensors, or -1 for one that is not a number.
func indicesOf(d *draft) []int64 {
	indices := make([]int64, len(d.Keys))
	for i, text := range d.Keys {
		var err error
		if indices[i], err = strconv.ParseInt(text, 10, 64); err != nil {
			indices[i] = -1
		}
	}
	return indices
}

// picked returns spec with only the components at indices, or an error if those are not in order and in range.
func picked(spec wire.Spec, key int64, indices []int64) (wire.Spec, error) {
	all := spec.Components
	spec.Components = nil
	for i, index := range indices {
		if i > 0 && index <= indices[i-1] {
			return spec, invalid("%s: Indices are not strictly ordered", spec)
		}
		if index < 0 || index >= int64(len(all)) {
			return spec, invalid("%s: Index '%d' for key '%d' was out of bounds '%d'.", spec, index, key, len(all))
		}
		spec.Components = append(spec.Components, all[index])
	}
	if len(indices) == 0 {
		return spec, invalid("%s: there must be at least one index", spec)
	}
	return spec, nil
}

func (*keyed) checkDraft(declared wire.Spec, d *draft) error {
	put, err := picked(declared, keyOf(d), indicesOf(d))
	if err == nil {
		err = checkElement(put, d.tensors)
	}
	if err != nil {
		return err
	}
	return checkMemoryLimit(declared, d)
}

func (k *keyed) isWhole(d *draft) bool { return len(d.Keys) == len(k.merged(d.spec).Components) }

func (k *keyed) refuses(d *draft) error {
	if it := k.incomplete[keyOf(d)]; it != nil && !k.isWhole(d) {
		for _, index := range indicesOf(d) {
			if it.parts[index].chunk != nil {
				return invalid("%s: The tensor for index '%d' for key '%d' was already initialized '%d'.",
					k.Spec, index, keyOf(d), len(it.parts))
			}
		}
	}
	return nil
}

func (k *keyed) hasRoom(d *draft) bool {
	return (k.Capacity == 0 || int64(k.ready.Len())+k.drafts < k.Capacity) &&
		(k.MemoryLimit == 0 || k.limitedBytes+d.limitedBytes <= k.MemoryLimit)
}

func (k *keyed) add(d *draft) {
	key, count := keyOf(d), len(k.Components)
	it := k.incomplete[key]
	if it == nil || k.isWhole(d) {
		it = &item{index: key, parts: make([]part, count), missing: count}
	}
	if it.missing == len(d.Keys) && k.ready.Has(it) {
		// TensorFlow drops the new element in silence.
		k.warnReaders(fmt.Sprintf("%s: key %d was put again before it was taken, and the second value was dropped. "+
			"Give each element a key of its own.", k.Spec, key))
		if k.releaseParts(it); !k.isWhole(d) {
			delete(k.incomplete, key)
		}
		return
	}
	d.rows = len(d.Keys)
	d.updateState()
	for position, index := range indicesOf(d) {
		it.parts[index] = part{d.chunk, position}
	}
	if it.missing -= d.rows; it.missing > 0 {
		k.incomplete[key] = it
		return
	}
	if k.ready.ReplaceOrInsert(it); !k.isWhole(d) {
		delete(k.incomplete, key)
	}
}

func (k *keyed) checkTake(t *taker) (wire.Take, error) {
	declared := k.merged(t.spec)
	if t.iterates() || t.Count != 1 {
		return t.Take, invalid("%s has no epochs, and gives one key at a time", k.Spec)
	}
	_, err := picked(declared, t.Key, t.Indices)
	return t.Take, err
}

// choose gives the smallest key to a take that names none. That suits an unordered map too.
func (k *keyed) choose(t *taker) ([]*item, reason, error) {
	it, found := k.ready.Min()
	if t.ByKey {
		it, found = k.ready.Get(&item{index: t.Key})
	}
	if !found {
		return nil, forElements, nil
	}
	chosen := &item{index: it.index, indices: t.Indices}
	for _, index := range t.Indices {
		if it.parts[index].chunk == nil {
			return nil, answered, invalid("%s: Tensor at index '%d' for key '%d' has already been removed.",
				k.Spec, index, it.index)
		}
		chosen.parts = append(chosen.parts, it.parts[index])
	}
	t.Epoch = it.index // The reader learns the key as the epoch.
	return []*item{chosen}, answered, nil
}

// describe lists a chunk once for each of its tensors that is taken, so that each has a hold of its own.
func (k *keyed) describe(items []*item) (taken wire.Taken, chunks []*chunk, lendable bool) {
	for i, p := range items[0].parts {
		chunks, taken.Chunks = append(chunks, p.chunk), append(taken.Chunks, p.Ref)
		taken.Components = append(taken.Components, k.Components[items[0].indices[i]])
		taken.Positions = append(taken.Positions, uint32(p.row))
	}
	return taken, chunks, true
}

// countAgainstLimit adds a part's bytes to what the area uses of its memory limit, or with a sign of -1 takes them off.
func (k *keyed) countAgainstLimit(p part, sign int64) {
	bytes := sign * limitedBytes(p.tensors[p.row:][:1])
	p.limitedBytes += bytes
	k.limitedBytes += bytes
}

func (k *keyed) remove(_ *taker, items []*item) {
	it, _ := k.ready.Get(items[0])
	for _, index := range items[0].indices {
		k.countAgainstLimit(it.parts[index], -1)
		it.parts[index] = part{}
	}
	if !slices.ContainsFunc(it.parts, func(p part) bool { return p.chunk != nil }) {
		k.ready.Delete(it)
	}
}

func (k *keyed) restore(_ *taker, items []*item) {
	it, found := k.ready.Get(items[0])
	if !found {
		it = &item{index: items[0].index, parts: make([]part, len(k.Components))}
		k.ready.ReplaceOrInsert(it)
	}
	for i, index := range items[0].indices {
		p := items[0].parts[i]
		k.countAgainstLimit(p, 1)
		if newer := it.parts[index]; newer.chunk != nil { // The key was put again, and the first value counts.
			k.countAgainstLimit(newer, -1)
			newer.releaseRow()
		}
		it.parts[index] = p
	}
}

func (*keyed) begin(*taker)          {}
func (*keyed) abandon(*taker, error) {}
func (*keyed) leave(iteratorID)      {}
func (*keyed) forget(*Member)        {}
func (*keyed) cancel()               {}

// servesInOrder is false because each take waits for a key of its own.
func (*keyed) servesInOrder() bool { return false }

func (k *keyed) errTooFew(_, _ int64) error     { return errDeleted(k.Spec) }
func (k *keyed) checkClose(bool) error          { return invalid("%s ends when it is deleted", k.Spec) }
func (k *keyed) sizes() (ready, incomplete int) { return k.ready.Len(), len(k.incomplete) }

func (k *keyed) explain() string {
	return fmt.Sprintf("%d keys are ready, and %d lack a component", k.ready.Len(), len(k.incomplete))
}

func (k *keyed) clear() {
	ready, incomplete := k.ready.Clone(), k.incomplete
	k.ready.Clear(false)
	k.incomplete = map[int64]*item{}
	k.inTurn(ready.Len()+len(incomplete), func() {
		release := func(it *item) bool {
			k.releaseParts(it)
			k.step()
			return true
		}
		ready.Ascend(release)
		for _, it := range incomplete {
			release(it)
		}
	})
}
