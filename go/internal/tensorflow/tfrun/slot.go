//go:build cgo

package tfrun

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tfplasma/tfplasma/go/internal/federated/dataflow"
	"github.com/tfplasma/tfplasma/go/tf"
)

// A Slot holds an argument or a result, or is the place for one that a call will fill.
type Slot struct {
	producer *producer // Nil if the slot was full from the start.

	// Only fill and Free can meet. Any other use follows the producer, and comes before Free.
	mutex    sync.Mutex
	argument Argument
	freed    bool
}

// A producer is the call that fills some slots.
type producer struct {
	task   *dataflow.Task
	err    error
	wanted atomic.Int64 // Counts its slots that are not freed.
	cancel context.CancelFunc
}

// Filled returns a slot that owns the argument's tensors.
func Filled(argument Argument) *Slot { return &Slot{argument: argument} }

func (s *Slot) fill(tensor *tf.Tensor) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.freed {
		tensor.Close()
	} else {
		s.argument.Tensors = []*tf.Tensor{tensor}
	}
}

// Free must be called once. It cancels a call whose other results have been freed too.
func (s *Slot) Free() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	Close(s.argument.Tensors)
	if s.freed = true; s.producer != nil && s.producer.wanted.Add(-1) == 0 {
		s.producer.cancel()
	}
}

// Wait returns what the slot holds until Free, or the error of the call that was to fill it.
func (s *Slot) Wait(ctx context.Context) (Argument, error) {
	if s.producer == nil {
		return s.argument, nil
	}
	if err := s.producer.task.Wait(ctx); err != nil {
		return Argument{}, err
	}
	return s.argument, s.producer.err
}

// Start calls the function in the background, once the inputs are full, to fill an empty slot for
// each result. The inputs must stay until it calls ended.
func (f *Function) Start(scheduler *dataflow.Scheduler, inputs, outputs []*Slot, ended func()) {
	var after []*dataflow.Task
	for _, input := range inputs {
		if input.producer != nil {
			after = append(after, input.producer.task)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &producer{cancel: cancel}
	p.wanted.Store(int64(len(outputs)))
	for _, output := range outputs {
		output.producer = p
	}
	p.task = scheduler.Add(func() {
		defer ended()
		var results []*tf.Tensor
		results, p.err = f.callWith(ctx, inputs)
		for i, result := range results {
			outputs[i].fill(result)
		}
	}, after...)
}

func (f *Function) callWith(ctx context.Context, inputs []*Slot) (_ []*tf.Tensor, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	arguments := make([]Argument, len(inputs))
	for i, input := range inputs {
		if arguments[i], err = input.Wait(ctx); err != nil {
			return nil, err
		}
	}
	return f.call(ctx, arguments)
}
