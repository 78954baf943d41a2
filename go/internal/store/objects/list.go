package objects

import (
	"fmt"
	"iter"
)

// Info describes an object in a listing.
type Info struct {
	ID                     ID
	Handle                 Handle
	DataSize, MetadataSize int64
	CreatedAt, SealedAt    int64 // Unix nanoseconds; SealedAt is 0 until the seal.
	Sealed, Pinned         bool
	PendingDelete          bool
	Holders                []int32 // The process of each session that holds it.
}

// All lists the objects, sealed or not, in no set order.
func (t *Table) All() iter.Seq[Info] {
	return func(yield func(Info) bool) {
		holders := map[Handle][]int32{}
		for _, s := range t.sessions {
			for handle := range s.holds {
				holders[handle] = append(holders[handle], s.PID)
			}
		}
		for o := range t.objects.all() {
			info := Info{
				ID: o.id, Handle: o.Handle, DataSize: o.DataSize, MetadataSize: o.MetadataSize,
				CreatedAt: o.createdAt, SealedAt: o.sealedAt,
				Sealed: o.state == sealed, Pinned: o.pinned, PendingDelete: o.doomed,
				Holders: holders[o.Handle],
			}
			if !yield(info) {
				return
			}
		}
	}
}

// String sums up the table for people.
func (t *Table) String() string {
	return fmt.Sprintf("objects: %d\nspilled objects: %d\nallocated bytes: %d\nallocation limit: %d\nevictable bytes: %d\nbytes reserved by quotas: %d",
		t.objects.len(), len(t.spill), t.used, t.capacity, t.lru.bytes, t.reserved)
}
