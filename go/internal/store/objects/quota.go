package objects

import (
	"container/list"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// unreservedShare of the capacity is kept from quotas.
const unreservedShare = 0.3

// A quota lists the objects that one session has created, oldest first. Only that session's
// creates evict them. Methods of a nil quota do nothing.
type quota struct {
	limit, used int64
	order       list.List
}

// A quotaEntry is an object's place in a quota.
type quotaEntry struct {
	*quota
	element *list.Element
}

// SetQuota keeps the newest limit bytes that the session creates from now on from other sessions'
// evictions, and evicts its older ones. It can be called once.
func (s *Session) SetQuota(limit int64) error {
	t := s.table
	switch {
	case limit < 0:
		return status.Errorf(status.InvalidArgument, "a quota cannot be %d bytes", limit)
	case s.quota != nil:
		return status.Errorf(status.ResourceExhausted, "this client already has a quota")
	case float64(t.capacity-t.reserved-limit) < unreservedShare*float64(t.capacity):
		return status.Errorf(status.ResourceExhausted, "a quota of %s, beside others of %s, would leave under 30%% of the capacity of %s",
			bytesize.Format(limit), bytesize.Format(t.reserved), bytesize.Format(t.capacity))
	}
	t.reserved += limit
	s.quota = &quota{limit: limit}
	return nil
}

// endQuota hands the objects to the LRU list, newest first as Plasma does.
func (s *Session) endQuota() {
	if s.quota == nil {
		return
	}
	s.table.reserved -= s.quota.limit
	for s.quota.order.Len() > 0 {
		o := s.quota.order.Back().Value.(*object)
		s.table.leaveQuota(o)
		s.table.settle(o)
	}
}

func (t *Table) joinQuota(q *quota, o *object) {
	if q != nil {
		o.inQuota, t.quotaEntries[o] = true, quotaEntry{q, q.order.PushBack(o)}
		q.used += o.Size()
	}
}

func (t *Table) refreshInQuota(o *object) {
	if entry := t.quotaEntries[o]; o.inQuota {
		entry.order.MoveToBack(entry.element)
	}
}

// overflow returns the objects that must leave for size more bytes to fit.
func (q *quota) overflow(size int64) (leaving []*object) {
	if q == nil {
		return nil
	}
	excess := size - (q.limit - q.used)
	for entry := q.order.Front(); entry != nil && excess > 0; entry = entry.Next() {
		o := entry.Value.(*object)
		leaving, excess = append(leaving, o), excess-o.Size()
	}
	return leaving
}

func (t *Table) leaveQuota(o *object) {
	if o.inQuota {
		entry := t.quotaEntries[o]
		delete(t.quotaEntries, o)
		entry.order.Remove(entry.element)
		o.inQuota, entry.used = false, entry.used-o.Size()
	}
}
