package objects

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// A Change tells watchers that some objects were sealed together, or that a sealed one was removed. Each Info
// has only its ID, handle and sizes. All watchers get the same slice, and must not modify it.
type Change struct {
	Removed bool
	Objects []wire.Info
}

type watcher struct {
	tell func(Change)
	// told has the objects whose changes came while the watcher was still being told of the earlier objects.
	told map[wire.Handle]bool
}

// Watch calls tell for each object that is sealed now, and for each change, until stop is called. Of more than
// SliceSize objects, some come after changes. tell must not create, hold or remove objects.
func (t *Table) Watch(tell func(Change)) (stop func()) {
	w := &watcher{tell, map[wire.Handle]bool{}}
	t.watchers[w] = struct{}{}
	tellOfAll := func(step func()) {
		for o := range t.objects.all() {
			if o.state == sealed && !w.told[o.Handle] {
				w.tell(changeOf(false, o))
			}
			step()
		}
		w.told = nil
	}
	// There is nothing to allocate first, but the garbage collector must be told of what is coming.
	t.Aside(t.Len(), func() {}, func() { t.InSlices(t.Len(), tellOfAll) })
	return func() {
		delete(t.watchers, w)
		w.tell = func(Change) {}
	}
}

func (t *Table) announce(removed bool, all ...*object) {
	if len(t.watchers) == 0 || len(all) == 0 {
		return
	}
	change := changeOf(removed, all...)
	for w := range t.watchers {
		if w.told != nil {
			for _, o := range all {
				w.told[o.Handle] = true
			}
		}
		w.tell(change)
	}
}

func changeOf(removed bool, all ...*object) Change {
	change := Change{Removed: removed}
	for _, o := range all {
		change.Objects = append(change.Objects, wire.Info{
			ID: o.id, Handle: o.Handle, DataSize: o.DataSize, MetadataSize: o.MetadataSize, Sealed: true,
		})
	}
	return change
}
