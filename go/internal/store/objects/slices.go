package objects

import "iter"

// SliceSize is how many steps of long work, such as one for each ID, are made before other clients get a turn.
const SliceSize = 1024

// InSlices runs work, which makes about size steps and calls step after each. After every SliceSize steps, that call
// lets the store serve others, so anything may have changed when it returns. Short work ends before InSlices returns.
func (t *Table) InSlices(size int, work func(step func())) {
	if size <= SliceSize || t.Later == nil {
		work(func() {})
		return
	}
	next, _ := iter.Pull(func(yield func(struct{}) bool) {
		steps := 0
		work(func() {
			if steps++; steps%SliceSize == 0 {
				yield(struct{}{})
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
