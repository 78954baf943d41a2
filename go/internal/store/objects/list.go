package objects

import (
	"fmt"
	"iter"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// All lists the objects, sealed or not, in no set order. It calls step after each hold and each object: see InSlices.
func (t *Table) All(step func()) iter.Seq[wire.Info] {
	return func(yield func(wire.Info) bool) {
		holders := map[wire.Handle][]int32{}
		for _, s := range t.sessions {
			for handle := range s.holds {
				holders[handle] = append(holders[handle], s.PID)
				step()
			}
		}
		for o := range t.objects.all() {
			info := wire.Info{
				ID: o.id, Handle: o.Handle, DataSize: o.DataSize, MetadataSize: o.MetadataSize,
				CreatedAt: o.createdAt, SealedAt: o.sealedAt,
				Sealed: o.state == sealed, Pinned: o.pinned, PendingDelete: o.pendingDelete,
				Holders: holders[o.Handle],
			}
			if !yield(info) {
				return
			}
			step()
		}
	}
}

// String returns a summary of the table for people to read.
func (t *Table) String() string {
	return fmt.Sprintf("objects: %d\nspilled objects: %d\nallocated bytes: %d\nallocation limit: %d\n"+
		"evictable bytes: %d\nbytes reserved by quotas: %d",
		t.objects.len(), t.disk.spilledCount, t.used, t.capacity, t.evictableBytes(), t.quotaBytes)
}
