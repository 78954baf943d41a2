package queues

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// Remove drops some keys of a barrier, complete or not, and tells done how many there were. A key that was inserted
// again before it was taken is there more than once, and each of those counts.
func (m *Member) Remove(_ uint32, r wire.RemoveRequest, done func(wire.RemoveReply, error)) Cancel {
	b, err := lookUpKind[*barrier](m, r.Spec)
	if err == nil {
		err = checkKeys(r.Keys)
	}
	if err != nil {
		done(wire.RemoveReply{}, err)
		return nil
	}
	m.enter(b.queue, r.Spec, r)
	// The ready keys have no index, because keeping one would slow every insert and take.
	b.inTurn(len(r.Keys)+len(b.ready), func() {
		removed := b.removeKeys(r.Keys)
		b.releaseDropped(removed)
		done(wire.RemoveReply{Removed: int64(len(removed))}, nil)
	})
	b.advance()
	return nil
}

// removeKeys takes the items with these keys out of the barrier, and returns them.
func (b *barrier) removeKeys(keys []string) (removed []*item) {
	var unwanted map[string]bool
	b.aside(len(keys), func() { unwanted = make(map[string]bool, len(keys)) })
	for _, key := range keys {
		if it := b.incomplete[key]; it != nil {
			b.removeIncomplete(it)
			removed = appendAside(b.queue, removed, it)
		}
		unwanted[key] = true
		b.step()
	}
	kept := b.ready[:0]
	for _, it := range b.ready {
		if unwanted[it.key] {
			removed = appendAside(b.queue, removed, it)
		} else {
			kept = append(kept, it)
		}
		b.step()
	}
	clear(b.ready[len(kept):])
	b.ready = kept
	return removed
}

// releaseDropped frees the rows of items that have left the barrier unread. It shrinks the chunks only afterwards, so
// that it copies no row that is about to go.
func (b *barrier) releaseDropped(items []*item) {
	for _, it := range items {
		b.releaseParts(it)
		b.step()
	}
	for _, it := range items {
		for _, p := range it.parts {
			if p.chunk != nil {
				p.shrinkIfMostlyTaken()
			}
		}
		b.step()
	}
}
