// Package layers has the executors that stand above another: resolving, federating, sequence, data, caching,
// sizing and thread. Each handles some kinds of value itself, and passes the rest to its children. None needs cgo.
//
// Package federated wraps their constructors, and has the full documentation of each.
package layers

import (
	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// These short names keep the signatures of the layers' methods readable.
type (
	valueID   = executor.ValueID
	node      = executor.Node
	operation = executor.Operation
)

func invalid(format string, args ...any) error { return tfcode.InvalidArgument.Errorf(format, args...) }
