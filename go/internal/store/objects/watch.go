package objects

// A Change is some objects that were sealed together, or a sealed one that was removed.
// Each Info has its ID, handle and sizes. The watchers share it.
type Change struct {
	Removed bool
	Objects []Info
}

type watcher struct{ tell func(Change) }

// Watch calls tell for each sealed object now, and then for each change until stop.
// tell must not create, hold or remove objects.
func (t *Table) Watch(tell func(Change)) (stop func()) {
	for o := range t.objects.all() {
		if o.state == sealed {
			tell(changeOf(false, o))
		}
	}
	w := &watcher{tell}
	t.watchers[w] = struct{}{}
	return func() { delete(t.watchers, w) }
}

func (t *Table) announce(removed bool, all ...*object) {
	if len(t.watchers) == 0 || len(all) == 0 {
		return
	}
	change := changeOf(removed, all...)
	for w := range t.watchers {
		w.tell(change)
	}
}

func changeOf(removed bool, all ...*object) Change {
	change := Change{Removed: removed}
	for _, o := range all {
		change.Objects = append(change.Objects, Info{ID: o.id, Handle: o.Handle, DataSize: o.DataSize, MetadataSize: o.MetadataSize, Sealed: true})
	}
	return change
}
