package objects

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Report fills in the parts of store that the table knows. keeper is the session through which the queues
// hold their elements. It is no client, and its holds count as staged bytes.
func (t *Table) Report(store *stats.Store, keeper *Session) {
	store.Totals, store.Objects, store.Connections = t.totals, t.objects.len(), len(t.sessions)-1
	store.Capacity, store.Used, store.Staged = t.capacity, t.used, keeper.heldBytes
	store.Evictable, store.Spilled = t.evictableBytes(), t.disk.spilledBytes
	processes := map[int32]stats.Process{}
	for _, s := range t.sessions {
		if s == keeper {
			continue
		}
		p := processes[s.PID]
		p.PID, p.Connections, p.Waits = s.PID, p.Connections+1, p.Waits+len(s.waits)
		p.Holds, p.HeldBytes = p.Holds+len(s.holds), p.HeldBytes+s.heldBytes
		if p.Awaited == "" {
			p.Awaited, p.AwaitedWriter = s.awaited()
		}
		processes[s.PID] = p
	}
	store.Processes = slices.SortedFunc(maps.Values(processes), func(a, b stats.Process) int {
		return cmp.Compare(a.PID, b.PID)
	})
}

// awaited returns an object that the session waits for, and the process that is writing it.
func (s *Session) awaited() (id string, writer int32) {
	for w := range s.waits {
		if w.missing == 0 {
			continue
		}
		missing := w.waiters[slices.IndexFunc(w.waiters, func(entry *waiter) bool { return entry.wait != nil })].id
		if o := s.table.objects.get(missing); o != nil && o.writer != nil {
			writer = o.writer.PID
		}
		return missing.String(), writer
	}
	return "", 0
}

// Contents returns a sealed object's data and metadata, which are valid until the table next changes. It does
// not affect the order of eviction. ok is false if there is no such object, or it is only on the disk.
func (t *Table) Contents(id wire.ID) (data, metadata []byte, ok bool) {
	o := t.sealed(id)
	if o == nil || o.spilled {
		return nil, nil, false
	}
	contents := t.bytes(o)
	return contents[:o.DataSize], contents[o.DataSize:], true
}
