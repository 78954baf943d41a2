package queues

import (
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
)

// laneTally is how much of a lane's work the queue's counts already include.
type laneTally struct {
	pushed, written int64 // The store has published the first, and writers the second.
	// Each is the longest that any one client on that side has waited in all.
	writersWaited, readersWaited time.Duration
}

// seatTally is the same for one seat.
type seatTally struct {
	elements, bytes int64
	waited          time.Duration
}

// growth returns how far a count that a client keeps is past the part that has been seen, and then sees it all.
func growth[T ~int64](seen *T, now T) T {
	grown := max(now-*seen, 0)
	*seen += grown
	return grown
}

// status counts the items in the lane too.
func (q *queue) status() status {
	const attempts = 8
	for i := 0; q.lane != nil; i++ {
		if _, inLane, exact := q.lane.CountReady(); exact {
			now := q.kind.status()
			now.ready, now.incomplete = now.ready+int(inLane), max(now.incomplete-int(inLane), 0)
			return now
		}
		if i == attempts {
			q.closeLane()
		}
	}
	return q.kind.status()
}

// updateCounts brings the queue's counts up to date.
func (q *queue) updateCounts() {
	if q.lane == nil {
		return
	}
	if q.advance(); q.lane != nil {
		head, ready, _ := q.lane.CountReady()
		q.lane.tally(head + ready)
	}
}

// tally counts the writers' work. published is the number of the lane's elements so far, plus its first position.
func (l *lane) tally(published int64) {
	q := l.queue
	written := growth(&l.written, published-l.first-l.pushed)
	q.writers.elements += written
	q.registry.laneWrites += written
	for i, s := range l.seats {
		if l.tallySeat(i); !s.reads() {
			q.writers.waited.total += growth(&l.writersWaited, s.waited)
		}
	}
}

func (l *lane) tallySeat(index int) {
	q, s, shared := l.queue, l.seats[index], &l.Seats[index]
	elements, bytes := growth(&s.elements, shared.Elements.Load()), growth(&s.bytes, shared.Bytes.Load())
	waited := growth(&s.waited, time.Duration(shared.Waited.Load()))
	if s.reads() {
		q.registry.takenBytes += bytes
		q.readers.waited.total += growth(&l.readersWaited, s.waited)
		return
	}
	q.registry.laneWrittenBytes += bytes
	if p, joined := s.writer.(*producer); joined {
		if p.written += elements; !p.lag.since.IsZero() {
			p.lag.total -= min(waited, p.lag.elapsed()) // The reader held it up, so it was not slow itself.
		}
	}
}

// currentWait returns how long a seat's client has been waiting, or 0 if it is not.
func (l *lane) currentWait(index int) time.Duration {
	if since := l.Seats[index].WaitingSince.Load(); since != 0 {
		return max(lanes.Now()-time.Duration(since), 1)
	}
	return 0
}

// endWaits counts the waits that are going on as the lane closes.
func (l *lane) endWaits() {
	for i := range l.seats {
		if since := l.Seats[i].WaitingSince.Swap(0); since != 0 {
			l.Seats[i].Waited.Add(int64(lanes.Now()) - since)
		}
	}
}

func (l *lane) reportWaits(report *stats.Queue) {
	var longestRead, longestWrite time.Duration
	for i, s := range l.seats {
		wait, waiter := l.currentWait(i), stats.Wait{PID: s.member.session.PID, For: string(forReader), Count: 1}
		switch {
		case wait == 0:
		case s.reads():
			waiter.For = string(forElements)
			report.Readers.Waiting = append(report.Readers.Waiting, waiter)
			longestRead = max(longestRead, s.waited+wait-l.readersWaited)
		default:
			report.Writers.Waiting = append(report.Writers.Waiting, waiter)
			longestWrite = max(longestWrite, s.waited+wait-l.writersWaited)
		}
	}
	report.Readers.WaitSeconds += longestRead.Seconds()
	report.Writers.WaitSeconds += longestWrite.Seconds()
}

// reportMemory corrects the table's report, in which all of a lane's slots are staged. A free slot counts as
// unused, since it is given back when anything needs it.
func (l *lane) reportMemory(store *stats.Store) {
	for i, slot := range l.slots {
		if slot.chunk == nil {
			continue
		}
		use := l.UseOf(i)
		if use.Taken || !use.Queued {
			store.Staged -= slot.size
		}
		if use == (lanes.Use{}) {
			store.Used -= slot.size
		}
		if use.Taken && use.Reader < len(l.seats) {
			countHold(store, l.seats[use.Reader].member, slot.size)
		}
		if use.Writer != lanes.ReaderSeat && use.Writer < len(l.seats) {
			countHold(store, l.seats[use.Writer].member, slot.size)
		}
	}
}

func countHold(store *stats.Store, m *Member, size int64) {
	for i := range store.Processes {
		if p := &store.Processes[i]; p.PID == m.session.PID {
			p.Holds, p.HeldBytes = p.Holds+1, p.HeldBytes+size
		}
	}
}
