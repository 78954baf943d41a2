package queues

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/btree"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// keyed is a map staging area. A key is ready once each of its components has been put, and stays so until each has
// been taken. Its errors have TensorFlow's phrases.
//
// An item's index is its key. A part's row is the position of the tensor in its chunk.
type keyed struct {
	*queue
	ready      *btree.BTreeG[*item]
	incomplete map[int64]*item
}

func setUpMap(q *queue) {
	const degree = 16
	byKey := func(a, b *item) bool { return a.index < b.index }
	q.kind = &keyed{q, btree.NewG(degree, byKey), map[int64]*item{}}
	q.traits = traits{shapes: looseShapes, whyNotClosed: endsWithDeletion}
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

func (k *keyed) admit(d *draft) (hasRoom bool, err error) {
	to, wrongAddress := as[wire.ToMap](k.queue, d.To)
	declared := k.merged(d.spec)
	put, wrongIndices := picked(declared, to.Key, to.Indices)
	err = cmp.Or(wrongAddress, wrongIndices, checkElement(put, d.tensors), checkMemoryLimit(declared, d))
	if it := k.incomplete[to.Key]; err == nil && it != nil && len(to.Indices) < len(declared.Components) {
		for _, index := range to.Indices {
			if it.parts[index].chunk != nil {
				return false, invalid("%s: The tensor for index '%d' for key '%d' was already initialized '%d'.",
					k.Spec, index, to.Key, len(it.parts))
			}
		}
	}
	return k.isWithinLimits(k.ready.Len(), d), err
}

func (k *keyed) add(d *draft) {
	to, count := d.To.(wire.ToMap), len(k.Components)
	key, isWhole := to.Key, len(to.Indices) == count
	it := k.incomplete[key]
	if it == nil || isWhole {
		it = &item{index: key, parts: make([]part, count), missing: count}
	}
	if it.missing == len(to.Indices) && k.ready.Has(it) {
		// TensorFlow drops the new element in silence.
		k.warnReaders(fmt.Sprintf("%s: key %d was put again before it was taken, and the second value was dropped. "+
			"Give each element a key of its own.", k.Spec, key))
		if k.releaseParts(it); !isWhole {
			delete(k.incomplete, key)
		}
		return
	}
	d.rows = len(to.Indices)
	d.updateState()
	for position, index := range to.Indices {
		it.parts[index] = part{d.chunk, position}
	}
	if it.missing -= d.rows; it.missing > 0 {
		k.incomplete[key] = it
		return
	}
	if k.ready.ReplaceOrInsert(it); !isWhole {
		delete(k.incomplete, key)
	}
}

func (k *keyed) checkTake(t *taker) error {
	want, wrongSelector := as[wire.ByKey](k.queue, t.what)
	_, wrongIndices := picked(k.merged(t.spec), want.Key, want.Indices)
	t.peeks = want.Peek
	return cmp.Or(wrongSelector, wrongIndices)
}

// choose gives the smallest key to a take that names none. That suits an unordered map too.
func (k *keyed) choose(t *taker) ([]*item, reason, error) {
	want := t.what.(wire.ByKey)
	it, found := k.ready.Min()
	if !want.Smallest {
		it, found = k.ready.Get(&item{index: want.Key})
	}
	if !found {
		return nil, forElements, nil
	}
	chosen := &item{index: it.index, indices: want.Indices}
	for _, index := range want.Indices {
		if it.parts[index].chunk == nil {
			return nil, answered, invalid("%s: Tensor at index '%d' for key '%d' has already been removed.",
				k.Spec, index, it.index)
		}
		chosen.parts = append(chosen.parts, it.parts[index])
	}
	return []*item{chosen}, answered, nil
}

// handOver lists a chunk once for each of its tensors that is taken, so that each has a hold of its own.
func (k *keyed) handOver(_ *taker, items []*item) handover {
	chosen := items[0]
	h := handover{lendable: true, remove: func() { k.remove(chosen) }, restore: func() { k.restore(chosen) }}
	for i, p := range chosen.parts {
		h.chunks, h.Chunks = append(h.chunks, p.chunk), append(h.Chunks, p.Ref)
		h.Components = append(h.Components, k.Components[chosen.indices[i]])
		h.Positions = append(h.Positions, uint32(p.row))
	}
	h.Key = chosen.index
	return h
}

// countAgainstLimit adds a part's bytes to what the area uses of its memory limit, or with a sign of -1 takes them off.
func (k *keyed) countAgainstLimit(p part, sign int64) {
	bytes := sign * limitedBytes(p.tensors[p.row:][:1])
	p.limitedBytes += bytes
	k.limitedBytes += bytes
}

func (k *keyed) remove(chosen *item) {
	it, _ := k.ready.Get(chosen)
	for _, index := range chosen.indices {
		k.countAgainstLimit(it.parts[index], -1)
		it.parts[index] = part{}
	}
	if !slices.ContainsFunc(it.parts, func(p part) bool { return p.chunk != nil }) {
		k.ready.Delete(it)
	}
}

func (k *keyed) restore(chosen *item) {
	it, found := k.ready.Get(chosen)
	if !found {
		it = &item{index: chosen.index, parts: make([]part, len(k.Components))}
		k.ready.ReplaceOrInsert(it)
	}
	for i, index := range chosen.indices {
		p := chosen.parts[i]
		k.countAgainstLimit(p, 1)
		if newer := it.parts[index]; newer.chunk != nil { // The key was put again, and the first value counts.
			k.countAgainstLimit(newer, -1)
			newer.releaseRow()
		}
		it.parts[index] = p
	}
}

func (k *keyed) status() status {
	s := status{ready: k.ready.Len(), incomplete: len(k.incomplete)}
	s.cause = fmt.Sprintf("%d keys are ready, and %d lack a component", s.ready, s.incomplete)
	return s
}

// drop discards all the keys, as TensorFlow's clear does.
func (k *keyed) drop(itemState) {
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
