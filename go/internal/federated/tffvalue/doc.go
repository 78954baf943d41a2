// Package tffvalue has the types, values and computations of TensorFlow Federated (TFF), and converts them to and
// from Go values and TFF's messages. It knows nothing of executors or gRPC, and needs no cgo: the little that it
// asks of TensorFlow goes through a [Runtime].
//
// Package federated exports these types by alias, so their exported methods and fields are public, and it has the
// full documentation of the functions that it wraps. Whatever only the other internal packages need is therefore a
// function here, and not a method.
package tffvalue
