//go:build cgo

package federated

import (
	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/layers"
	"github.com/tfplasma/tfplasma/go/internal/federated/storedata"
	"github.com/tfplasma/tfplasma/go/internal/federated/tfexecutor"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A ValueID is a uint64 that names a value in one executor. IDs count from 0.
type ValueID = executor.ValueID

// NoArgument is the argument to give CreateCall for a function that takes none.
const NoArgument = executor.NoArgument

// An Executor stores values, and derives others from them. It is an interface with these methods:
//
//	// CreateValue stores a value or a computation, and returns its new ID.
//	CreateValue(ctx context.Context, value Value) (ValueID, error)
//	// CreateCall calls a function on an argument or on NoArgument, and returns the ID of the result.
//	CreateCall(ctx context.Context, function, argument ValueID) (ValueID, error)
//	// CreateStruct returns the ID of a struct of these elements.
//	CreateStruct(ctx context.Context, elements ...ValueID) (ValueID, error)
//	// CreateSelection returns the ID of one element of a struct.
//	CreateSelection(ctx context.Context, source ValueID, index int) (ValueID, error)
//	// Compute waits for a value, and returns a copy of it.
//	Compute(ctx context.Context, id ValueID) (Value, error)
//	// Dispose forgets an ID, and cancels work that nothing else needs.
//	Dispose(id ValueID) error
//	// Close disposes all values, and closes the children. Further calls of it do nothing.
//	Close() error
//
// A Create method may return before its work has ended. That work outlives the context, and its errors then come
// from Compute. A derived value stays valid when its inputs are disposed.
//
// An unknown ID fails with tf.NotFound, a value or argument that does not fit with tf.InvalidArgument, and a
// failure in TensorFlow with tf.Internal. A closed executor fails with tf.FailedPrecondition.
//
// An implementation of your own must be comparable with ==, as a pointer is.
type Executor = executor.Executor

// TensorFlowConfig describes a TensorFlow executor. All its fields are optional.
type TensorFlowConfig struct {
	// Device names a device, such as "/device:CPU:0". Ops that have no kernel for it run on the CPU.
	Device string
	// Store gets each tensor of 1 MiB or more that the executor is given, if it has room.
	Store *plasma.Client
	// Concurrency is the most calls that run at once. The default is the number of CPUs.
	Concurrency int
}

// NewTensorFlowExecutor returns the executor at the bottom of a stack. It stores tensors and sequences, and calls
// [TensorFlow] functions on them in the background. Loaded graphs are cached for the whole process, and no state
// passes from one call to the next.
//
// It fails with tf.InvalidArgument if the concurrency is negative, or this machine lacks the device.
func NewTensorFlowExecutor(config TensorFlowConfig) (Executor, error) {
	return tfexecutor.New(tfexecutor.Config(config))
}

// NewResolvingExecutor returns an executor that evaluates lambdas, blocks, references, calls and selections, and
// passes everything else to child.
func NewResolvingExecutor(child Executor) Executor { return layers.NewResolvingExecutor(child) }

// NewFederatingExecutor returns an executor that stores federated values and runs the federated intrinsics, for
// the clients in parallel. Values with no placement go to unplaced, those at the server to server, and each
// client's to its own executor in clients. Any of these may be the same executor, and then a value passes between
// them with no copy.
func NewFederatingExecutor(unplaced, server Executor, clients ...Executor) Executor {
	return layers.NewFederatingExecutor(unplaced, server, clients...)
}

// NewSequenceExecutor returns an executor that runs the intrinsics sequence_map, sequence_reduce and
// args_into_sequence, and passes everything else to child. A mapped sequence is computed only when it is read.
func NewSequenceExecutor(child Executor) Executor { return layers.NewSequenceExecutor(child) }

// NewCachingExecutor returns an executor that asks child only once for equal values, and for equal calls, structs
// and selections of them. So a repeated call that draws random numbers gives the same ones again. The executor
// remembers the last 1000 results, and forgets all of them after an error.
func NewCachingExecutor(child Executor) Executor { return layers.NewCachingExecutor(child) }

// NewThreadExecutor returns an executor that calls child from one thread that does nothing else, one call at a
// time. It does not affect work that child does in the background.
func NewThreadExecutor(child Executor) Executor { return layers.NewThreadExecutor(child) }

// A DataBackend finds the value that a [Data] stands for. It is an interface with this method:
//
//	Resolve(ctx context.Context, data Data) (value Value, release func(), err error)
//
// Resolve returns a value of data's type. Unless release is nil, it is called once the value has been created in
// an executor, which by then has copied or retained the tensors. It is also called after an error.
type DataBackend = layers.DataBackend

// NewDataExecutor returns an executor that passes everything to child, but first has backend resolve each [Data],
// even inside a struct or a federated value. An error of the backend keeps its code, except that
// tf.FailedPrecondition and tf.Unavailable become tf.Internal, since TFF's client would retry on them for ever.
func NewDataExecutor(child Executor, backend DataBackend) Executor {
	return layers.NewDataExecutor(child, backend)
}

// NewStoreBackend returns a backend that resolves "plasma://ID,ID...", with IDs in hexadecimal, to the tensors of
// those objects in store, with no copy. The URI may also be the content of the [Data], as a
// google.protobuf.StringValue.
//
// The tensors must be those of the Data's type, in its order. For a sequence they are its columns, as for [Rows],
// and a URI that ends in "?batch=N" groups the rows.
//
// The backend fails with tf.NotFound if an object is missing, and with tf.InvalidArgument if the URI is malformed
// or the tensors do not fit the type.
func NewStoreBackend(store *plasma.Client) DataBackend { return storedata.Backend{Store: store} }

// A Size describes one tensor that a [SizingExecutor] has seen. Its fields are:
//
//	Count int64 // The number of elements, or for strings their total length in bytes.
//	DType plasma.DType
type Size = layers.Size

// A SizingExecutor records the size of each tensor that passes through it, except inside sequences and functions.
// It embeds its child [Executor], and adds this method:
//
//	History() (broadcast, aggregate []Size)
//
// History returns the sizes that CreateValue has taken in, and those that Compute has given out, oldest first.
type SizingExecutor = layers.SizingExecutor

// NewSizingExecutor returns a [SizingExecutor] that passes every call to child.
func NewSizingExecutor(child Executor) *SizingExecutor { return layers.NewSizingExecutor(child) }
