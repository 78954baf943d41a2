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

// A Scheduler prefers the tasks that someone is waiting for, and their inputs, in depth-first order. It runs other
// tasks oldest first. So a result is used, and can be freed, before many more are made: the sum of N mapped values
// needs only a few of them at a time, where running the tasks in their order of arrival would need all N.
type Scheduler struct {
	mutex              sync.Mutex // It also guards the fields of the scheduler's tasks.
	freeWorkers        int        // The number of further tasks that may run now.
	added, prioritized int64
	ready              taskHeap
}

// A Task is work that was added to a Scheduler.
type Task struct {
	scheduler *Scheduler
	done      chan struct{}
	run       func() // It is nil once the task has ended.
	// The ready task with the lowest rank runs first. The rank becomes negative once someone waits for the task.
	rank                 int64
	depth, pendingInputs int
	inputs, dependents   []*Task
}

// New returns a scheduler that runs up to limit tasks at once. It needs no closing.
func New(limit int) *Scheduler { return &Scheduler{freeWorkers: limit} }

// Wait returns once the task has ended, or with the context's error.
func (t *Task) Wait(ctx context.Context) error {
	select {
	case <-t.done:
		return nil
	default:
	}
	t.scheduler.mutex.Lock()
	t.prioritize()
	heap.Init(&t.scheduler.ready)
	t.scheduler.mutex.Unlock()
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// prioritize moves a task ahead of all that no one waits for. Its inputs go ahead of it, and first among them the
// one with the longest chain of inputs.
func (t *Task) prioritize() {
	if t.rank < 0 {
		return
	}
	slices.SortStableFunc(t.inputs, func(a, b *Task) int { return b.depth - a.depth })
	for _, input := range t.inputs {
		input.prioritize()
	}
	t.scheduler.prioritized++
	t.rank = math.MinInt64 + t.scheduler.prioritized
}

// Add schedules run for when all the tasks in after have ended, and returns at once. They must belong to this
// scheduler.
func (s *Scheduler) Add(run func(), after ...*Task) *Task {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.added++
	task := &Task{scheduler: s, done: make(chan struct{}), run: run, rank: s.added}
	for _, earlier := range after {
		task.depth = max(task.depth, earlier.depth+1)
		if earlier.run != nil {
			task.inputs, earlier.dependents = append(task.inputs, earlier), append(earlier.dependents, task)
			task.pendingInputs++
		}
	}
	if task.pendingInputs == 0 {
		heap.Push(&s.ready, task)
		s.dispatch()
	}
	return task
}

func (s *Scheduler) dispatch() {
	for ; s.freeWorkers > 0 && len(s.ready) > 0; s.freeWorkers-- {
		go s.execute(heap.Pop(&s.ready).(*Task))
	}
}

func (s *Scheduler) execute(task *Task) {
	task.run()
	close(task.done)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, dependent := range task.dependents {
		if dependent.pendingInputs--; dependent.pendingInputs == 0 {
			heap.Push(&s.ready, dependent)
		}
	}
	task.run, task.inputs, task.dependents = nil, nil, nil
	s.freeWorkers++
	s.dispatch()
}

type taskHeap []*Task

func (q taskHeap) Len() int           { return len(q) }
func (q taskHeap) Less(i, j int) bool { return q[i].rank < q[j].rank }
func (q taskHeap) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *taskHeap) Push(task any)     { *q = append(*q, task.(*Task)) }

func (q *taskHeap) Pop() any {
	last := len(*q) - 1
	task := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return task
}
