//go:build cgo

package tfrun

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tfplasma/tfplasma/go/internal/federated/dataflow"
	"github.com/tfplasma/tfplasma/go/tf"
)

// A Slot has an argument or a result. The zero Slot is empty, and Function.Start fills it in the background.
type Slot struct {
	// call is nil if the slot was full from the start.
	call *pendingCall

	// Only fill and Free can run at the same time, so only they lock the mutex. Any other use of the slot comes
	// after its call has ended, and before Free.
	mutex    sync.Mutex
	argument Argument
	freed    bool
}

// A pendingCall is a call in the background that will fill some slots.
type pendingCall struct {
	task *dataflow.Task
	err  error
	// wanted counts the call's slots that have not been freed.
	wanted atomic.Int64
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

// Free closes the slot's tensors, and must be called exactly once. Freeing the last slot of a call cancels the
// call.
func (s *Slot) Free() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	Close(s.argument.Tensors)
	if s.freed = true; s.call != nil && s.call.wanted.Add(-1) == 0 {
		s.call.cancel()
	}
}

// Wait returns the slot's content, which is valid until Free. It fails with the error of ctx, or with that of the
// call that was to fill the slot.
func (s *Slot) Wait(ctx context.Context) (Argument, error) {
	if s.call == nil {
		return s.argument, nil
	}
	if err := s.call.task.Wait(ctx); err != nil {
		return Argument{}, err
	}
	return s.argument, s.call.err
}

// Start schedules a call of the function, which runs once the inputs are full, and returns at once. There must be
// an input for each parameter, and an empty output for each result. The inputs must not be freed until the call
// has called ended.
func (f *Function) Start(scheduler *dataflow.Scheduler, inputs, outputs []*Slot, ended func()) {
	var after []*dataflow.Task
	for _, input := range inputs {
		if input.call != nil {
			after = append(after, input.call.task)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &pendingCall{cancel: cancel}
	p.wanted.Store(int64(len(outputs)))
	for _, output := range outputs {
		output.call = p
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
