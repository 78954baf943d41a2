// Package dataflow runs each task once those that it depends on have ended, a few at a time.
// It knows nothing of their values or errors.
package dataflow

import (
	"container/heap"
	"sync"
)

// A Scheduler runs the deepest ready task first, and the oldest among equals. So results are
// consumed, and can be freed, before more are produced: a fold over N maps needs a few of their
// results at a time, where the order of arrival would need all N.
type Scheduler struct {
	mutex sync.Mutex // Also guards its tasks.
	spare int        // How many more may run.
	added uint64
	ready queue
}

// A Task is work that was added to a Scheduler.
type Task struct {
	done         chan struct{}
	run          func() // Nil once it has ended.
	depth, order uint64
	awaited      int
	dependents   []*Task
}

// New returns a scheduler that runs up to limit tasks at once. It needs no closing.
func New(limit int) *Scheduler { return &Scheduler{spare: limit} }

// Done is closed when the task has ended.
func (t *Task) Done() <-chan struct{} { return t.done }

// Add returns at once. The tasks in after must be this scheduler's.
func (s *Scheduler) Add(run func(), after ...*Task) *Task {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.added++
	task := &Task{done: make(chan struct{}), run: run, order: s.added}
	for _, earlier := range after {
		task.depth = max(task.depth, earlier.depth+1)
		if earlier.run != nil {
			earlier.dependents = append(earlier.dependents, task)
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
	task.run, task.dependents = nil, nil
	s.spare++
	s.dispatch()
}

type queue []*Task

func (q queue) Len() int       { return len(q) }
func (q queue) Swap(i, j int)  { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(task any) { *q = append(*q, task.(*Task)) }

func (q queue) Less(i, j int) bool {
	return q[i].depth > q[j].depth || q[i].depth == q[j].depth && q[i].order < q[j].order
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	task := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return task
}
