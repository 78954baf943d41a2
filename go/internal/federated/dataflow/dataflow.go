// Package dataflow runs each task once those that it depends on have ended, a few at a time.
// It knows nothing of their values or errors.
package dataflow

import (
	"container/heap"
	"context"
	"math"
	"slices"
	"sync"
)

// A Scheduler runs first what someone waits for, in the order in which one thread would work it out,
// and then the oldest. So results are consumed, and can be freed, before more are produced: a fold
// over N maps needs a few of their results at a time, where the order of arrival would need all N.
type Scheduler struct {
	mutex          sync.Mutex // Also guards its tasks.
	spare          int        // How many more may run.
	added, hurried int64
	ready          queue
}

// A Task is work that was added to a Scheduler.
type Task struct {
	scheduler          *Scheduler
	done               chan struct{}
	run                func() // Nil once it has ended.
	rank               int64  // The lowest runs first. It is negative once someone waits for the task.
	depth, awaited     int
	inputs, dependents []*Task
}

// New returns a scheduler that runs up to limit tasks at once. It needs no closing.
func New(limit int) *Scheduler { return &Scheduler{spare: limit} }

// Wait returns once the task has ended, or with the context's error.
func (t *Task) Wait(ctx context.Context) error {
	select {
	case <-t.done:
		return nil
	default:
	}
	t.scheduler.mutex.Lock()
	t.hurry()
	heap.Init(&t.scheduler.ready)
	t.scheduler.mutex.Unlock()
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// hurry ranks a task after its inputs, of which the one with the longest chain comes first.
func (t *Task) hurry() {
	if t.rank < 0 {
		return
	}
	slices.SortStableFunc(t.inputs, func(a, b *Task) int { return b.depth - a.depth })
	for _, input := range t.inputs {
		input.hurry()
	}
	t.scheduler.hurried++
	t.rank = math.MinInt64 + t.scheduler.hurried
}

// Add returns at once. The tasks in after must be this scheduler's.
func (s *Scheduler) Add(run func(), after ...*Task) *Task {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.added++
	task := &Task{scheduler: s, done: make(chan struct{}), run: run, rank: s.added}
	for _, earlier := range after {
		task.depth = max(task.depth, earlier.depth+1)
		if earlier.run != nil {
			task.inputs, earlier.dependents = append(task.inputs, earlier), append(earlier.dependents, task)
			task.awaited++
		}
	}
	if task.awaited == 0 {
		heap.Push(&s.ready, task)
		s.dispatch()
	}
	return task
}

func (s *Scheduler) dispatch() {
	for ; s.spare > 0 && len(s.ready) > 0; s.spare-- {
		go s.execute(heap.Pop(&s.ready).(*Task))
	}
}

func (s *Scheduler) execute(task *Task) {
	task.run()
	close(task.done)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, dependent := range task.dependents {
		if dependent.awaited--; dependent.awaited == 0 {
			heap.Push(&s.ready, dependent)
		}
	}
	task.run, task.inputs, task.dependents = nil, nil, nil
	s.spare++
	s.dispatch()
}

type queue []*Task

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].rank < q[j].rank }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(task any)     { *q = append(*q, task.(*Task)) }

func (q *queue) Pop() any {
	last := len(*q) - 1
	task := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return task
}
