package objects

import (
	"iter"
	"time"
)

// SliceSize is how many steps of long work, such as one for each ID, are made before other clients get a turn.
const SliceSize = 1024

// stepsPerLook is how often a slice looks at the clock, if the table has a SliceTime.
const stepsPerLook = 32

// bytesPerStep is how much one step of a copy moves.
const bytesPerStep = 1 << 10

// IsLongCopy reports whether to copy size bytes takes more than one slice.
func IsLongCopy(size int64) bool { return size/bytesPerStep > SliceSize }

// InSlices runs work, which makes about size steps and calls step after each. After SliceSize steps or SliceTime, that
// call lets the store serve others, so anything may have changed when it returns. Short work ends before InSlices
// returns.
func (t *Table) InSlices(size int, work func(step func())) {
	if size <= SliceSize {
		work(func() {})
		return
	}
	next, _ := iter.Pull(func(yield func(struct{}) bool) {
		steps, began := 0, time.Now()
		work(func() {
			steps++
			if steps == SliceSize || steps%stepsPerLook == 0 && t.SliceTime > 0 && time.Since(began) > t.SliceTime {
				yield(struct{}{})
				steps, began = 0, time.Now()
			}
		})
	})
	var runSlice func()
	runSlice = func() {
		if _, unfinished := next(); unfinished {
			t.Later(runSlice)
		}
	}
	runSlice()
}

// Aside runs work, which must not touch the table, and then calls then. If work makes more than SliceSize steps, it
// runs on another goroutine. It suits what cannot pause, such as a large allocation, whose memory Go clears at once.
func (t *Table) Aside(steps int, work, then func()) {
	if steps <= SliceSize {
		work()
		then()
		return
	}
	expect := t.OnLongWork
	t.background(func() error {
		expect(steps)
		work()
		return nil
	}, func(error) { then() })
}
