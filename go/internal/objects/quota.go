package objects

import (
	"container/list"

	"github.com/tfplasma/tfplasma/go/internal/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/status"
)

// unreservedShare of the capacity is kept from quotas.
const unreservedShare = 0.3

// A quota lists the objects that one session has created, oldest first. Only that session's
// creates evict them. Methods of a nil quota do nothing.
type quota struct {
	limit, used int64
	order       list.List
	entries     map[*object]*list.Element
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
	s.quota = &quota{limit: limit, entries: map[*object]*list.Element{}}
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
		o.leaveQuota()
		s.table.settle(o)
	}
}

func (q *quota) admit(o *object) {
	if q != nil {
		o.quota, q.entries[o] = q, q.order.PushBack(o)
		q.used += o.Size()
	}
}

func (q *quota) refresh(o *object) {
	if q != nil {
		q.order.MoveToBack(q.entries[o])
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

func (o *object) leaveQuota() {
	if q := o.quota; q != nil {
		q.order.Remove(q.entries[o])
		delete(q.entries, o)
		o.quota, q.used = nil, q.used-o.Size()
	}
}
