package objects

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// KeepEvicted makes eviction spill objects, that is copy them to the heap, from where a get brings them back.
// It is Plasma's external store "hashtable".
func (t *Table) KeepEvicted() { t.spill = map[*object][]byte{} }

// HasSpilled reports whether any object is spilled.
func (t *Table) HasSpilled() bool { return len(t.spill) > 0 || t.disk != nil && t.disk.onlyOnDisk > 0 }

// AnySpilled reports whether any of these objects is spilled, so that getting it needs room in the store.
func (t *Table) AnySpilled(ids []wire.ID) bool {
	return t.anySpilledThat(ids, func(*object) bool { return true })
}

// AnyReturnsSlowly reports whether any of these objects is spilled in such a way that a get of it must use Await.
func (t *Table) AnyReturnsSlowly(ids []wire.ID) bool { return t.anySpilledThat(ids, t.returnsSlowly) }

func (t *Table) anySpilledThat(ids []wire.ID, matches func(*object) bool) bool {
	return t.HasSpilled() && slices.ContainsFunc(ids, func(id wire.ID) bool {
		o := t.sealed(id)
		return o != nil && o.spilled && matches(o)
	})
}

func (t *Table) returnsSlowly(o *object) bool {
	return o.spilled &&
		(t.disk != nil || o.preparing || t.copiesSlowly(o) || t.evictsSlowly(t.toEvict(o.Size(), EvictAFifth)))
}

// copiesSlowly reports whether to move the object to the heap, or back, is long work.
func (t *Table) copiesSlowly(o *object) bool {
	return t.spill != nil && t.Later != nil && o.state == sealed && IsLongCopy(o.Size())
}

func (t *Table) spillOut(o *object, contents []byte) {
	t.spill[o] = contents
	t.free(o)
	o.spilled = true
}

// spillOutSlowly evicts a large object, and calls then with the bytes that it freed. The object stays in use during the
// copy, so it may be held or deleted meanwhile, and is then left alone.
func (t *Table) spillOutSlowly(o *object, then func(freed int64)) {
	var contents []byte
	size := o.Size()
	source := func() []byte {
		if o.state != sealed || o.spilled || o.list != lruList || !t.mayEvict(o) {
			return nil
		}
		return t.bytes(o)
	}
	t.Aside(int(size/bytesPerStep), func() { contents = make([]byte, size) }, func() {
		t.copyInSlices(contents, source, func(whole bool) {
			if !whole || source() == nil {
				then(0)
				return
			}
			t.totals.Evictions++
			t.spillOut(o, contents)
			t.restoreInvariants(o)
			then(size)
		})
	})
}

// restoreSlowly brings an object back from the heap, and then tells the waits for it.
func (t *Table) restoreSlowly(o *object) {
	if t.reportShortage(o.Size()); o.Size() > t.Room() {
		t.finishLoading(o, wire.NoRoom)
		return
	}
	t.evictFor(o, EvictAFifth, func(prepare func() error, err error) {
		if err != nil {
			t.finishLoading(o, wire.NoRoom)
			return
		}
		kept, memory := t.spill[o], t.memory.Bytes()[o.Offset:]
		copyBack := func() (err error) {
			if prepare != nil {
				err = prepare()
			}
			if err == nil {
				copy(memory, kept)
			}
			return err
		}
		t.background(copyBack, func(err error) {
			if err != nil {
				t.failToLoad(o)
				return
			}
			o.spilled = false
			t.dropSpilled(o)
			t.finishLoading(o, wire.Found)
		})
	})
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
	copy(t.bytes(o), t.spill[o])
	t.dropSpilled(o)
	t.Record(objectCost)
	return nil
}

func (t *Table) dropSpilled(o *object) {
	if t.spill == nil {
		return
	}
	delete(t.spill, o)
	t.spillFreed += o.Size()
}
