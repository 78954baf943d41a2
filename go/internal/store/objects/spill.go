package objects

import (
	"bytes"
	"slices"
)

// KeepEvicted makes eviction move objects to the heap, from where a get brings them back.
// It is Plasma's external store "hashtable". The copies hold up the table while they last.
func (t *Table) KeepEvicted() { t.spill = map[ID][]byte{} }

// HasSpilled reports whether any object is spilled.
func (t *Table) HasSpilled() bool { return len(t.spill) > 0 }

// AnySpilled reports whether a get of these objects needs room.
func (t *Table) AnySpilled(ids []ID) bool {
	return t.HasSpilled() && slices.ContainsFunc(ids, func(id ID) bool {
		_, spilled := t.spill[id]
		return spilled
	})
}

func (t *Table) spillOut(o *object) {
	t.spill[o.id] = bytes.Clone(t.bytes(o))
	t.free(o)
	o.spilled = true
}

func (t *Table) restore(o *object) error {
	if err := t.makeRoom(o.Size(), EvictAFifth, nil); err != nil {
		return err
	}
	offset, back, err := t.memory.Allocate(o.Size())
	if err == nil && back != nil {
		err = back()
	}
	if err != nil {
		return err
	}
	o.Offset, o.spilled = offset, false
	t.used += o.Size()
	copy(t.bytes(o), t.spill[o.id])
	delete(t.spill, o.id)
	return nil
}
