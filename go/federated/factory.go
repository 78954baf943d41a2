//go:build cgo

package federated

import (
	"context"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
)

// Cardinalities is a map[Placement]int that counts the participants at each placement.
type Cardinalities = executor.Cardinalities

// A Factory builds one executor for each distinct [Cardinalities], and keeps the 64 that were used last. An
// executor is closed once the factory has dropped it and everyone who was given it has closed it.
type Factory executor.Factory

func (f *Factory) internal() *executor.Factory { return (*executor.Factory)(f) }

// NewFactory returns a factory that calls build whenever it needs a new executor. Close it when you are done.
func NewFactory(build func(context.Context, Cardinalities) (Executor, error)) *Factory {
	return (*Factory)(executor.NewFactory(build))
}

// Executor returns the executor for these cardinalities, and builds it if there is none. Others may be using it
// too. The caller must dispose its own values and then close it, which leaves it open for the others.
//
// A negative count, or other than one server, fails with tf.InvalidArgument, an unknown placement with tf.Unknown,
// and over 100,000 clients with tf.ResourceExhausted. Executor also fails if the factory is closed, or building
// does.
func (f *Factory) Executor(ctx context.Context, cardinalities Cardinalities) (Executor, error) {
	lease, err := f.internal().Lease(ctx, cardinalities)
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// CleanUp drops the executor for these cardinalities, if there is one, so that the next caller gets a new one.
func (f *Factory) CleanUp(cardinalities Cardinalities) { f.internal().CleanUp(cardinalities) }

// Close drops every executor, and makes the factory refuse further requests.
func (f *Factory) Close() { f.internal().Close() }

// Invoke calls a function on an executor from the factory, and returns the result with the names that the
// function's type gives it. The argument is nil if the function takes none. Otherwise Invoke converts it as
// [NewValue] does, and takes the number of clients from its federated values.
//
// It fails with tf.InvalidArgument if the function's type is not known, if the argument does not fit that type, or
// if the argument's parts disagree on the number of clients. Other errors are those of [Factory.Executor], or of
// the executor itself, which the factory then drops.
func Invoke(ctx context.Context, factory *Factory, function Value, argument any) (Value, error) {
	return executor.Invoke(ctx, factory.internal(), function, argument)
}
