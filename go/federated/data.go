//go:build cgo

package federated

import (
	"context"

	"github.com/tfplasma/tfplasma/go/tf"
)

// A DataBackend finds the values that Data stands for.
type DataBackend interface {
	// Resolve returns a value of data's type. If release is not nil, it is called once the value has
	// been created in an executor, which by then has copied or retained the tensors.
	Resolve(ctx context.Context, data Data) (value Value, release func(), err error)
}

// NewDataExecutor has a backend resolve Data, also inside a struct or a federated value, and passes
// all else to its child.
func NewDataExecutor(child Executor, backend DataBackend) Executor {
	return &dataExecutor{child, backend}
}

type dataExecutor struct {
	Executor
	backend DataBackend
}

func (e *dataExecutor) CreateValue(ctx context.Context, value Value) (ValueID, error) {
	var releases []func()
	defer func() {
		for _, release := range releases {
			release()
		}
	}()
	resolved, err := transform(value, func(part Value) (Value, error) {
		data, isData := part.(Data)
		if !isData {
			return part, nil
		}
		found, release, err := e.backend.Resolve(ctx, data)
		if release != nil {
			releases = append(releases, release)
		}
		if err == nil {
			found, err = restore(found, data.Type)
		}
		if err == nil {
			return found, nil
		}
		code := tf.CodeOf(err)
		if code == tf.FailedPrecondition || code == tf.Unavailable {
			code = tf.Internal // On those two, a client retries for ever.
		}
		return nil, code.Errorf("cannot resolve the data %q: %s", data.URI, err.Error())
	})
	if err != nil {
		return 0, err
	}
	return e.Executor.CreateValue(ctx, resolved)
}
