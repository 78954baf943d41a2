package objects

import "github.com/tfplasma/tfplasma/go/internal/text/bytesize"

// leastBudget is what bookkeeping may take in addition to as many bytes as the capacity.
const leastBudget = 64 << 20

// These are estimates of the bytes that one thing takes outside the capacity.
const (
	objectCost  = 256 // It includes the padding of a small object.
	holdCost    = 64
	awaitedCost = 160 // It is for one ID of a Wait.
)

// A budget bounds some of the store's heap, which its capacity does not count.
type budget struct{ limit, used int64 }

func (b budget) has(cost int64) bool { return cost <= b.limit-b.used }

func (t *Table) errSpent(b budget, cost int64, purpose string) error {
	return t.errFull(
		"need %s of bookkeeping for %s, and %s of its budget of %s is used; the budget grows with the capacity",
		bytesize.Format(cost), purpose, bytesize.Format(b.used), bytesize.Format(b.limit))
}

// CheckBookkeeping fails with ResourceExhausted unless evictions could make room for the record of one more object
// and for extra bytes beside it.
func (t *Table) CheckBookkeeping(extra int64) error {
	if t.records.has(objectCost + extra - objectCost*t.evictableCount()) {
		return nil
	}
	return t.errSpent(t.records, objectCost+extra, "objects, elements, keys and queues")
}

// evictableCount is how many objects could leave memory, perhaps after they have been saved.
func (t *Table) evictableCount() int64 {
	if t.disk.failure != nil && !t.isCache {
		return t.lru.count
	}
	return t.lru.count + t.unsaved.count + t.disk.savingCount
}

// CouldEverKeep reports whether an empty store would have the budget for an object with extra bytes of bookkeeping.
func (t *Table) CouldEverKeep(extra int64) bool { return objectCost+extra <= t.records.limit }

// BookkeepingIsScarce reports whether half of the budget goes to things that cannot be evicted.
func (t *Table) BookkeepingIsScarce() bool {
	return t.records.used-objectCost*t.evictableCount() > t.records.limit/2
}

// Record counts cost more bytes of bookkeeping for what is stored, and evicts objects to stay within the budget.
// CheckBookkeeping must have allowed it. A negative cost gives bytes back.
func (t *Table) Record(cost int64) {
	if t.records.used += cost; cost < 0 {
		t.OnRoom()
	}
	if !t.trimmingRecords {
		t.trimRecords()
	}
}

func (t *Table) trimRecords() {
	for steps := 0; !t.records.has(0); steps++ {
		if t.lru.oldest == nil {
			if t.prepareEviction(jobBytes); t.lru.oldest == nil {
				break // The end of a job goes on from here.
			}
		}
		if t.trimmingRecords = steps == SliceSize; t.trimmingRecords {
			t.Later(t.trimRecords)
			return
		}
		t.evict(t.lru.oldest)
	}
	t.trimmingRecords = false
}

// CheckClaim fails with ResourceExhausted unless holds and waits may take cost more bytes.
func (t *Table) CheckClaim(cost int64) error {
	if t.claims.has(cost) {
		return nil
	}
	return t.errSpent(t.claims, cost, "holds and waits")
}

// CheckHolds fails with ResourceExhausted unless there may be count more holds.
func (t *Table) CheckHolds(count int) error { return t.CheckClaim(int64(count) * holdCost) }

// Claim counts cost more bytes for holds and waits. A negative cost gives bytes back.
func (t *Table) Claim(cost int64) { t.claims.used += cost }
