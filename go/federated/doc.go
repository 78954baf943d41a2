//go:build cgo

// Package federated runs TensorFlow Federated (TFF) computations, in this process or for a remote client of TFF
// 0.87.0.
//
// [Invoke] calls a computation on the executors of a [Factory], and [NewServer] offers them over gRPC. An
// [Executor] is one layer of a stack, and the executors directly below it are its children. [NewLocalFactory]
// builds this stack:
//
//	resolving → federating → resolving → data → sequence → resolving → TensorFlow
//
// Errors carry a [tf.Code]: match them with errors.Is. This package never changes a type or value that it is
// given, and the caller must not change it afterwards either. Everything is safe for concurrent use. The package
// links TensorFlow, as package tf describes.
//
// Many types here are aliases of internal ones. The documentation of each lists all of its fields and methods.
package federated
