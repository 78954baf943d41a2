package dataflow

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func TestResultsAreConsumedBeforeMoreAreProduced(t *testing.T) {
	s, start := New(1), make(chan struct{})
	var order []string
	note := func(kind string, i int) func() { return func() { order = append(order, fmt.Sprint(kind, i)) } }
	s.Add(func() { <-start })
	var maps []*Task
	for i := range 3 {
		maps = append(maps, s.Add(note("map", i)))
	}
	sum := s.Add(note("zero", 0))
	for i, mapped := range maps {
		sum = s.Add(note("add", i), sum, mapped)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	check.Fails(t, sum.Wait(ended), context.Canceled)
	close(start)
	check.OK(t, sum.Wait(t.Context()))
	check.Equal(t, strings.Join(order, " "), "zero0 map0 add0 map1 add1 map2 add2")
}

func TestReadyTasksRunSideBySide(*testing.T) {
	s := New(4)
	var all sync.WaitGroup
	all.Add(4)
	for range 4 {
		s.Add(func() { all.Done(); all.Wait() })
	}
	all.Wait()
}

func TestTasksRunAfterTheirInputsAndWithinTheLimit(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 4).Draw(t, "limit")
		s := New(limit)
		var running, faults atomic.Int64
		tasks := []*Task{s.Add(func() {})}
		for range 30 {
			inputs := rapid.SliceOfN(rapid.IntRange(0, len(tasks)-1), 0, 3).Draw(t, "inputs")
			var after []*Task
			for _, input := range inputs {
				after = append(after, tasks[input])
			}
			tasks = append(tasks, s.Add(func() {
				defer running.Add(-1)
				if running.Add(1) > int64(limit) {
					faults.Add(1)
				}
				for _, earlier := range after {
					select {
					case <-earlier.done:
					default:
						faults.Add(1)
					}
				}
			}, after...))
		}
		for _, task := range slices.Backward(tasks) {
			check.OK(t, task.Wait(t.Context()))
		}
		check.Equal(t, faults.Load(), 0)
	})
}
