//go:build cgo

package federated

import (
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/tf"
)

// What no real computation comes near, so that a faulty one gets an error and the process goes on.
const (
	maxNodes   = 1 << 22 // In a type, value or computation.
	maxCalls   = 4096    // Of the evaluation's stack.
	maxSteps   = 1 << 22 // Of one evaluation.
	maxClients = 100_000
)

func invalid(format string, args ...any) error { return tf.InvalidArgument.Errorf(format, args...) }

func checkExtent(depth, nodes int) error {
	switch {
	case depth > tffwire.MaxNesting:
		return invalid("the value is nested more than %d deep", tffwire.MaxNesting)
	case nodes > maxNodes:
		return tf.ResourceExhausted.Errorf("the value has more than %d parts", maxNodes)
	}
	return nil
}

// convert maps a slice, and stops at the first error.
func convert[From, To any](items []From, f func(i int, item From) (To, error)) ([]To, error) {
	converted := make([]To, len(items))
	for i, item := range items {
		var err error
		if converted[i], err = f(i, item); err != nil {
			return nil, err
		}
	}
	return converted, nil
}
