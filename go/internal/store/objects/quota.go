package objects

import (
	"container/list"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// unreservedShare is the part of the capacity that quotas may not reserve.
const unreservedShare = 0.3

// A quota lists the objects that one session has created, oldest first. Only that session's creates evict
// them. A nil quota means that the session has none.
type quota struct {
	limit, used int64
	order       list.List
}

// A quotaEntry is an object's place in a quota.
type quotaEntry struct {
	*quota
	element *list.Element
}

// SetQuota reserves limit bytes for the objects that the session creates from now on. Other sessions cannot
// evict those, and this session's creates evict its own oldest ones to stay within the limit.
//
// It fails with InvalidArgument for a negative limit, and with ResourceExhausted if the session already has a
// quota or too little of the capacity would be left.
func (s *Session) SetQuota(limit int64) error {
	t := s.table
	switch {
	case limit < 0:
		return wire.Errorf(wire.InvalidArgument, "a quota cannot be %d bytes", limit)
	case s.quota != nil:
		return wire.Errorf(wire.ResourceExhausted, "this client already has a quota")
	case float64(t.capacity-t.quotaBytes-limit) < unreservedShare*float64(t.capacity):
		return wire.Errorf(wire.ResourceExhausted,
			"a quota of %s, beside others of %s, would leave under 30%% of the capacity of %s",
			bytesize.Format(limit), bytesize.Format(t.quotaBytes), bytesize.Format(t.capacity))
	}
	t.quotaBytes += limit
	s.quota = &quota{limit: limit}
	return nil
}

// endQuota moves the quota's objects to the LRU list, newest first, as Plasma does.
func (s *Session) endQuota(step func()) {
	if s.quota == nil {
		return
	}
	s.table.quotaBytes -= s.quota.limit
	for s.quota.order.Len() > 0 {
		o := s.quota.order.Back().Value.(*object)
		s.table.leaveQuota(o)
		s.table.restoreInvariants(o)
		step()
	}
}

func (q *quota) len() int {
	if q == nil {
		return 0
	}
	return q.order.Len()
}

// allows reports whether an object of this size could ever be within the quota.
func (q *quota) allows(size int64) bool { return q == nil || size <= q.limit }

func (t *Table) joinQuota(q *quota, o *object) {
	if q != nil {
		o.list, t.quotaEntries[o] = quotaList, quotaEntry{q, q.order.PushBack(o)}
		q.used += o.Size()
	}
}

func (t *Table) refreshInQuota(o *object) {
	if entry := t.quotaEntries[o]; o.list == quotaList {
		entry.order.MoveToBack(entry.element)
	}
}

// overflow returns the oldest objects, which must leave the quota for size more bytes to fit in it.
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
	if o.list == quotaList {
		entry := t.quotaEntries[o]
		delete(t.quotaEntries, o)
		entry.order.Remove(entry.element)
		o.list, entry.used = noList, entry.used-o.Size()
	}
}

// evictFromQuota evicts one of a quota's objects. If it is in use, or must be saved first, it becomes an ordinary one.
func (t *Table) evictFromQuota(o *object) {
	if t.leaveQuota(o); t.mayLeaveMemory(o) && (t.isCache || t.isReadyForEviction(o)) {
		t.evict(o)
	} else {
		t.restoreInvariants(o)
	}
}

// trimQuota evicts the oldest objects of q, which may be nil, until it is within its limit. It calls step for each: see
// InSlices.
func (t *Table) trimQuota(q *quota, step func()) {
	for q != nil && q.used > q.limit {
		t.evictFromQuota(q.order.Front().Value.(*object))
		step()
	}
}
