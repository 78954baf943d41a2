//go:build cgo

// Package federated runs TensorFlow Federated (TFF) computations, in this process or for a remote
// client of TFF 0.87.0.
//
// [Invoke] calls a computation on the executors of a [Factory], and [NewServer] offers them over
// gRPC. An [Executor] is one layer of a stack, which [NewLocalFactory] builds as
//
//	resolving → federating → resolving → data → sequence → resolving → TensorFlow
//
// Errors carry a [tf.Code]: match them with errors.Is. Types and values are never changed once
// they have been passed to this package, by it or by the caller. Everything is safe for concurrent
// use. The package links TensorFlow, as package tf describes.
package federated
