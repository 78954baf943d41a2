package objects

import (
	"bytes"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// KeepEvicted makes eviction spill objects, that is copy them to the heap, from where a get brings them back.
// It is Plasma's external store "hashtable". The store serves no one else during such a copy.
func (t *Table) KeepEvicted() { t.spill = map[wire.ID][]byte{} }

// HasSpilled reports whether any object is spilled.
func (t *Table) HasSpilled() bool { return len(t.spill) > 0 || t.disk != nil && t.disk.onlyOnDisk > 0 }

// AnySpilled reports whether any of these objects is spilled, so that getting it needs room in the store.
func (t *Table) AnySpilled(ids []wire.ID) bool {
	return t.HasSpilled() && slices.ContainsFunc(ids, func(id wire.ID) bool {
		o := t.sealed(id)
		return o != nil && o.spilled
	})
}

func (t *Table) spillOut(o *object) {
	t.spill[o.id] = bytes.Clone(t.bytes(o))
	t.free(o)
	o.spilled = true
}

func (t *Table) restore(o *object) error {
	if err := t.makeRoom(o.Size(), 0, EvictAFifth, nil); err != nil {
		return err
	}
	offset, err := t.AllocateNow(o.Size())
	if err != nil {
		return err
	}
	o.Offset, o.spilled = offset, false
	t.used += o.Size()
	copy(t.bytes(o), t.spill[o.id])
	t.dropSpilled(o)
	t.Record(objectCost)
	return nil
}

func (t *Table) dropSpilled(o *object) {
	if t.spill == nil {
		return
	}
	delete(t.spill, o.id)
	t.spillFreed += o.Size()
}
