package queues

import (
	"container/list"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// expiring is how a barrier drops the keys that stay incomplete for too long.
type expiring struct {
	expiry time.Duration // With 0, keys never expire.
	// byAge has an agingKey for each incomplete key, the oldest first.
	byAge      list.List
	expired    int64
	sweepIsDue bool
}

type agingKey struct {
	*item
	since time.Time
}

// SetExpiry gives a barrier an expiry, unless it has one. The time of its present keys starts now.
func (m *Member) SetExpiry(r wire.SetExpiryRequest) error {
	b, err := lookUpKind[*barrier](m, r.Spec)
	if err != nil {
		return err
	}
	if r.Expiry <= 0 {
		return invalid("%s: an expiry must be more than 0, unlike %s", r.Spec, time.Duration(r.Expiry))
	}
	if m.enter(b.queue, r.Spec, r); b.expiry != 0 {
		return nil
	}
	b.expiry = time.Duration(r.Expiry)
	b.inTurn(len(b.incomplete), func() {
		for _, it := range b.incomplete {
			b.startAging(it)
			b.step()
		}
	})
	return nil
}

// startAging starts an incomplete key's time, if the barrier has an expiry.
func (b *barrier) startAging(it *item) {
	if b.expiry != 0 && it.aging == nil {
		it.aging = b.byAge.PushBack(agingKey{it, b.registry.now()})
		b.scheduleSweep()
	}
}

func (b *barrier) stopAging(it *item) {
	if it.aging != nil {
		b.byAge.Remove(it.aging)
		it.aging = nil
	}
}

// untilOldestExpires needs a key in byAge. It is not positive once that key's time is up.
func (b *barrier) untilOldestExpires() time.Duration {
	return b.expiry - b.registry.now().Sub(b.byAge.Front().Value.(agingKey).since)
}

// scheduleSweep makes sure that a sweep is coming, if any key could expire.
func (b *barrier) scheduleSweep() {
	if b.sweepIsDue || b.byAge.Len() == 0 {
		return
	}
	b.sweepIsDue = true
	sweep := func() { b.inTurn(0, b.sweep) }
	if delay := b.untilOldestExpires(); delay > 0 {
		// A short wait lets one sweep serve many keys. A long one would keep a deleted barrier in memory.
		b.registry.scheduler.After(min(max(delay, b.expiry/16), time.Second), sweep)
	} else {
		b.registry.scheduler.AfterNextRound(sweep)
	}
}

// sweep drops the expired keys, but no more than a slice of them, so that other clients get a turn.
func (b *barrier) sweep() {
	var dropped []*item
	// A cancelled barrier is about to drop all its incomplete keys, and must not release any of them twice.
	for !b.cancelled && len(dropped) < objects.SliceSize && b.byAge.Len() > 0 && b.untilOldestExpires() <= 0 {
		it := b.byAge.Front().Value.(agingKey).item
		b.removeIncomplete(it)
		dropped = append(dropped, it)
	}
	b.expired += int64(len(dropped))
	b.releaseDropped(dropped)
	b.sweepIsDue = false
	b.scheduleSweep()
	b.advance()
}
