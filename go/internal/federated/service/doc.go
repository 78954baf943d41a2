//go:build cgo

// Package service is the gRPC service of a TensorFlow Federated worker: a Server that offers the executors of a
// factory, and a remote executor that is its client. Package federated wraps both, and has their full
// documentation.
//
// The package does not link TensorFlow. It still has the cgo build tag, as all its users do, so that builds
// without cgo need not compile gRPC.
package service

import (
	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

type valueID = executor.ValueID

func invalid(format string, args ...any) error { return tfcode.InvalidArgument.Errorf(format, args...) }
