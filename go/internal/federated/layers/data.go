package layers

import (
	"context"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// A DataBackend finds the value that a tffvalue.Data stands for. federated.DataBackend documents its contract.
type DataBackend interface {
	Resolve(ctx context.Context, data tffvalue.Data) (value tffvalue.Value, release func(), err error)
}

// NewDataExecutor returns an executor that has the backend resolve each tffvalue.Data before it reaches the child.
func NewDataExecutor(child executor.Executor, backend DataBackend) executor.Executor {
	return &dataExecutor{child, backend}
}

type dataExecutor struct {
	executor.Executor
	backend DataBackend
}

func (e *dataExecutor) CreateValue(ctx context.Context, value tffvalue.Value) (valueID, error) {
	var releases []func()
	defer func() {
		for _, release := range releases {
			release()
		}
	}()
	resolved, err := tffvalue.MapLeaves(value, func(part tffvalue.Value) (tffvalue.Value, error) {
		data, isData := part.(tffvalue.Data)
		if !isData {
			return part, nil
		}
		found, release, err := e.backend.Resolve(ctx, data)
		if release != nil {
			releases = append(releases, release)
		}
		if err == nil {
			found, err = tffvalue.Restore(found, data.Type)
		}
		if err == nil {
			return found, nil
		}
		code := tfcode.Of(err)
		if code == tfcode.FailedPrecondition || code == tfcode.Unavailable {
			code = tfcode.Internal // TFF's client would retry for ever on either of those codes.
		}
		return nil, code.Errorf("cannot resolve the data %q: %s", data.URI, err.Error())
	})
	if err != nil {
		return 0, err
	}
	return e.Executor.CreateValue(ctx, resolved)
}
