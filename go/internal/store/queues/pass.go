package queues

import (
	"iter"
	"math"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A pass is one reading of a sequence, from its first position to its last.
type pass struct {
	wire.Plan
	number   uint64
	iterator iteratorID // Its member is nil until an iterator starts the pass.
	crew     uint64     // It is 0 while no workers make the pass.

	head       int64            // The iterator gets this position next.
	entries    []entry          // entries[i] is position head+i. Nothing has happened to those past the end.
	ends       []int64          // Strand i has no position from ends[i] on. It is empty until the pass has its plan.
	counted    int64            // This many elements have been taken or skipped.
	components []wire.Component // They are those of the last element that came through the store.

	awaited bool // The iterator is waiting for the head.
	stalled bool // The owner has been told that the head has no one to make it.
	dropped bool
}

// An entry is the state of one position.
type entry struct {
	worker   *Member
	item     *item
	failure  error
	remark   string // It says why the worker is slow.
	onItsWay bool   // The core has its element, and will give that to the reader.
	leftOut  bool   // It has no element, but counts as if that had been taken.
}

func (s entry) settled() bool { return s.item != nil || s.failure != nil || s.onItsWay || s.leftOut }
func (s entry) free() bool    { return s.worker == nil && !s.settled() }

func (p *pass) setPlan(plan wire.Plan) {
	if p.Plan = plan; plan.Strands > 0 {
		// Strands can only be made from their starts, so their skipped elements are made and dropped.
		p.ends = slices.Repeat([]int64{math.MaxInt64}, int(plan.Strands))
		return
	}
	p.ends, p.head, p.counted = []int64{plan.Length}, plan.Skip, plan.Skip
}

func (p *pass) planned() bool { return len(p.ends) > 0 }
func (p *pass) started() bool { return p.iterator.member != nil }

func (p *pass) strandOf(position int64) int64 { return position % int64(len(p.ends)) }

func (p *pass) has(position int64) bool {
	return p.planned() && position >= p.head && position < p.ends[p.strandOf(position)]
}

func (p *pass) over() bool {
	return p.planned() && (p.head >= slices.Max(p.ends) || p.counted >= p.Length)
}

func (p *pass) state() wire.PassState {
	return wire.PassState{
		Pass: p.number, Reader: p.Reader, Head: p.head, Counted: max(p.counted, p.Skip),
		Started: p.started(), Over: p.over(), Dropped: p.dropped,
		Stalled: p.stalled && p.crew == 0 && !p.dropped && !p.entry(p.head).settled(),
	}
}

func (p *pass) entry(position int64) entry {
	if i := position - p.head; i < int64(len(p.entries)) {
		return p.entries[i]
	}
	return entry{}
}

func (p *pass) setEntry(position int64, s entry) {
	for position-p.head >= int64(len(p.entries)) {
		p.entries = append(p.entries, entry{})
	}
	p.entries[position-p.head] = s
}

// ahead yields the first count positions that the reader has still to get.
func (p *pass) ahead(count int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		count = min(count, p.Length-p.counted)
		for position, end := p.head, slices.Max(p.ends); count > 0 && position < end; position++ {
			if p.has(position) {
				if count--; !yield(position) {
					return
				}
			}
		}
	}
}

func (p *pass) moveHead() {
	if p.head, p.stalled = p.head+1, false; len(p.entries) > 0 {
		p.entries[0] = entry{}
		p.entries = p.entries[1:]
	}
}

// skipAhead moves the head past positions that do not exist or are left out, and past elements that the plan skips.
func (p *pass) skipAhead(drop func(*item)) {
	for p.planned() && !p.over() {
		it := p.entry(p.head).item
		if p.has(p.head) {
			if (it == nil || p.counted >= p.Skip) && !p.entry(p.head).leftOut {
				return
			}
			p.counted++
		}
		if it != nil {
			drop(it)
		}
		p.moveHead()
	}
}

// putBack undoes the taking of an element.
func (p *pass) putBack(position int64, it *item) {
	if position < p.head {
		passed := slices.Repeat([]entry{{leftOut: p.Strands == 0}}, int(p.head-position))
		p.entries, p.head = append(passed, p.entries...), position
	}
	p.setEntry(position, entry{item: it})
	if p.counted--; p.Strands == 0 {
		p.counted = p.head
	}
}
