package tffvalue

import (
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// maxParts bounds a type, value or computation. No real one comes near it, but a faulty one gets an error before
// it exhausts the memory of the process.
const maxParts = 1 << 22

func invalid(format string, args ...any) error { return tfcode.InvalidArgument.Errorf(format, args...) }

// CheckLimits fails with InvalidArgument if a value is nested too deep, and with ResourceExhausted if it has too
// many parts.
func CheckLimits(depth, parts int) error {
	switch {
	case depth > tffwire.MaxNesting:
		return invalid("the value is nested more than %d deep", tffwire.MaxNesting)
	case parts > maxParts:
		return tfcode.ResourceExhausted.Errorf("the value has more than %d parts", maxParts)
	}
	return nil
}
