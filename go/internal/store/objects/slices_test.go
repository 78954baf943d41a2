package objects

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A slicedTable lets a test run one slice of long work at a time.
type slicedTable struct {
	*Table
	writer  *Session
	ids     []wire.ID
	pending []func()
}

func numberedID(number int) (id wire.ID) {
	binary.LittleEndian.PutUint64(id[:], uint64(number))
	return id
}

func newSlicedTable(t *testing.T) *slicedTable {
	s := &slicedTable{}
	s.Table, _ = newTable(1 << 20)
	s.Later = func(f func()) { s.pending = append(s.pending, f) }
	s.background = func(work func() error, then func(error)) { then(work()) }
	s.writer = s.NewSession(1)
	for number := range 3 * SliceSize {
		s.ids = append(s.ids, numberedID(number))
		put(t, s.writer, s.ids[number], 1)
	}
	return s
}

// runSlice gives one turn to the work that is waiting.
func (s *slicedTable) runSlice() {
	due := s.pending
	s.pending = nil
	for _, f := range due {
		f()
	}
}

func (s *slicedTable) finish() {
	for ; len(s.pending) > 0; s.pending = s.pending[1:] {
		s.pending[0]()
	}
}

// createLater starts a create that has to make room first. *outcome is errUnwanted until it ends.
func createLater(t *testing.T, session *Session, number int, size int64) (_ wire.Ref, outcome *error) {
	result := errUnwanted
	request := Request{ID: numberedID(number), DataSize: size}
	ref, ready, err := session.Create(request, func(_ wire.Ref, err error) { result = err })
	check.OK(t, err)
	check.Equal(t, ready, false)
	return ref, &result
}

func TestALongGetLetsOthersInAndStillFindsEverything(t *testing.T) {
	s := newSlicedTable(t)
	early, late, never := numberedID(-1), numberedID(-2), numberedID(-3)
	ids := append(append([]wire.ID{early}, s.ids...), late, never)
	var results []wire.Result
	reader := s.NewSession(2)
	wait := check.Must(reader.Await(ids, func(r []wire.Result) { results = r }))
	check.Equal(t, len(reader.holds), SliceSize-1)
	put(t, s.writer, early, 1)
	put(t, s.writer, late, 1)
	wait.End()
	s.finish()
	check.Equal(t, len(reader.holds), len(ids)-1)
	check.Equal(t, results[0].Presence, wire.Found)
	check.Equal(t, results[len(ids)-1].Presence, wire.Absent)

	reader.Close()
	check.Equal(t, len(reader.holds), len(ids)-1-SliceSize)
	s.finish()
	check.Equal(t, s.claims.used, 0)
	check.Equal(t, len(s.waiters), 0)
}

func TestASliceOfSlowStepsEndsEarly(t *testing.T) {
	s, steps := newSlicedTable(t), 0
	s.SliceTime = time.Microsecond
	s.InSlices(2*SliceSize, func(step func()) {
		time.Sleep(2 * s.SliceTime)
		for range 2 * SliceSize {
			steps++
			step()
		}
	})
	check.Equal(t, steps, stepsPerLook)
	s.finish()
	check.Equal(t, steps, 2*SliceSize)
}

func TestAClientThatLeavesDuringALongGetLeavesNothing(t *testing.T) {
	s := newSlicedTable(t)
	reader, late := s.NewSession(2), numberedID(-1)
	check.Must(reader.Await(append([]wire.ID{late}, s.ids...), func([]wire.Result) { t.Error("it was answered") }))
	reader.Close()
	put(t, s.writer, late, 1)
	s.finish()
	check.Equal(t, s.claims.used, 0)
	check.Equal(t, s.lru.count, int64(len(s.ids)+1))
}

func TestANewWatcherHearsOfEachObjectOnce(t *testing.T) {
	s := newSlicedTable(t)
	heard := map[wire.ID]int{}
	s.Watch(func(c Change) { heard[c.Objects[0].ID]++ })
	check.Equal(t, len(heard), SliceSize)
	for number := range 500 {
		put(t, s.writer, numberedID(-1-number), 1)
	}
	s.finish()
	check.Equal(t, len(heard), len(s.ids)+500)
	for _, count := range heard {
		check.Equal(t, count, 1)
	}
}

func TestAPutThatEvictsManyLetsOthersInAndCanBeAbandoned(t *testing.T) {
	for _, abandoned := range []bool{false, true} {
		s := newSlicedTable(t)
		large, size := s.NewSession(2), s.capacity-SliceSize/2
		_, outcome := createLater(t, large, -1, size)
		check.Equal(t, s.Room(), s.capacity-size)
		s.runSlice()
		check.Equal(t, s.totals.Evictions, SliceSize)
		put(t, s.writer, numberedID(-2), 1)
		if abandoned {
			large.Close()
		}
		s.finish()
		check.Equal(t, *outcome == nil, !abandoned)
		check.Equal(t, s.used == s.capacity, !abandoned)
		large.Close()
		check.Equal(t, s.Room(), s.capacity)
		check.Equal(t, s.records.used, s.lru.count*objectCost)
	}
}

func TestRoomThatIsBeingMadeIsKeptForItsPut(t *testing.T) {
	s := newSlicedTable(t)
	_, outcome := createLater(t, s.NewSession(2), -1, s.capacity-SliceSize/2)
	s.runSlice()
	check.Equal(t, s.writer.Fits(SliceSize), false)
	_, late := createLater(t, s.writer, -2, SliceSize)
	s.finish()
	check.Fails(t, *late, wire.ResourceExhausted, "store full")
	check.OK(t, *outcome)
}

func TestAQuotaMakesRoomAndEndsInSlices(t *testing.T) {
	const count = 4 * SliceSize
	s := newSlicedTable(t)
	owner := s.NewSession(2)
	check.OK(t, owner.SetQuota(count))
	for number := range count {
		put(t, owner, numberedID(-2-number), 1)
	}
	ref, outcome := createLater(t, owner, -1, count/2)
	check.Equal(t, s.totals.Evictions, SliceSize)
	s.finish()
	check.OK(t, *outcome)
	check.Equal(t, s.totals.Evictions, count/2)
	check.Equal(t, owner.quota.used, count)
	check.Equal(t, s.lru.count, int64(len(s.ids)))

	check.OK(t, owner.Seal(Seal{Handle: ref.Handle}))
	owner.Close()
	check.Equal(t, owner.quota.len(), count/2+1-SliceSize)
	s.finish()
	check.Equal(t, s.Room(), s.capacity)
}

func TestMuchBookkeepingEvictsInSlices(t *testing.T) {
	s := newSlicedTable(t)
	s.records.limit = s.records.used
	s.Record(2 * SliceSize * objectCost)
	s.Record(objectCost)
	check.Equal(t, s.totals.Evictions, SliceSize)
	s.finish()
	check.Equal(t, s.totals.Evictions, 2*SliceSize+1)
	s.Record(objectCost)
	check.Equal(t, s.records.used, s.records.limit)
}

func TestABatchIsSealedWholeThoughItsClientLeavesHalfWay(t *testing.T) {
	s := newSlicedTable(t)
	writer := s.NewSession(2)
	var seals []Seal
	for number := range 3 * SliceSize {
		ref, _, err := writer.Create(Request{ID: numberedID(-1 - number), DataSize: 1}, nil)
		check.OK(t, err)
		seals = append(seals, Seal{Handle: ref.Handle})
	}
	s.InSlices(len(seals), func(step func()) { check.OK(t, writer.SealBatch(seals, step)) })
	check.Equal(t, s.Contains(numberedID(-1)), true)
	check.Equal(t, s.Contains(numberedID(-len(seals))), false)
	writer.Close()
	s.finish()
	check.Equal(t, s.lru.count, int64(len(s.ids)+len(seals)))
	check.Equal(t, s.claims.used, 0)
}

func TestEmptyObjectsAreEvictedOrRefusedAtTheBudget(t *testing.T) {
	table, _ := newTable(100)
	table.records.limit = 10 * objectCost
	s := table.NewSession(1)
	for number := range 15 {
		put(t, s, numberedID(number), 0)
	}
	check.Equal(t, table.Len(), 10)
	for number := 5; number < 15; number++ {
		check.OK(t, table.Pin(numberedID(number), true))
	}
	_, _, err := s.Create(Request{ID: numberedID(0)}, nil)
	check.Fails(t, err, wire.ResourceExhausted, "bookkeeping", "budget")
	table.Delete(numberedID(5))
	put(t, s, numberedID(0), 0)
}
