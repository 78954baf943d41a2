package plasma

import (
	"context"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A Batch is the rows of some calls. All of them have the same names, types and other dimensions.
type Batch struct {
	// Calls has each call's inputs, with no copy. They are read-only, and must not be used after the body of the
	// loop that got them.
	Calls [][]Tensor
	// Names has the name of each input, as in an Element.
	Names []string

	service *Service
	number  int64
}

// splitByCall fills in a server's batch, whose chunks each have one call.
func (e *Element) splitByCall(taken wire.Taken, stored [][]Tensor) (err error) {
	e.calls = stored
	for i, component := range taken.Components {
		e.Names = append(e.Names, component.Name)
		for _, run := range taken.Runs[i] {
			if t := &stored[run.Chunk][i]; int64(run.Count) != t.shape[0] { // The call was split among batches.
				if *t, err = gather(component, i, []wire.Run{run}, stored); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Rows returns the number of rows in the batch.
func (b *Batch) Rows() (rows int64) {
	for _, call := range b.Calls {
		rows += call[0].shape[0]
	}
	return rows
}

// Input returns the input at index, with the calls' rows joined along its first axis. That is a copy, unless there is
// only one call. It fails with ErrInvalid after the body of the loop, and if a caller's strings are malformed.
func (b *Batch) Input(index int) (Tensor, error) {
	first := b.Calls[0][index]
	if len(b.Calls) == 1 {
		return first, first.checkAlive()
	}
	runs := make([]wire.Run, len(b.Calls))
	for i, call := range b.Calls {
		runs[i] = wire.Run{Chunk: uint32(i), Count: uint32(call[index].shape[0])}
	}
	return gather(wire.Component{DType: wire.DType(first.dtype), Shape: first.shape[1:]}, index, runs, b.Calls)
}

// Reply sends a copy of the outputs, each of which must have as many rows as the inputs, unless Service.WholeCalls says
// otherwise. If that fails, as it does with ErrInvalid for other rows, Reply passes the error to Fail and returns it.
func (b *Batch) Reply(ctx context.Context, outputs ...Tensor) error {
	return b.reply(ctx, make([]string, len(outputs)), outputs)
}

// ReplyNamed is like Reply, for outputs that have names. A caller in Python sees a dict.
func (b *Batch) ReplyNamed(ctx context.Context, outputs map[string]Tensor) error {
	names, tensors := sortByName(outputs)
	return b.reply(ctx, names, tensors)
}

func (b *Batch) reply(ctx context.Context, names []string, outputs []Tensor) error {
	err := b.service.queue.writeUndeclared(ctx, write{to: wire.ToCallers{Batch: b.number}}, names, outputs)
	if err != nil {
		_ = b.Fail(ctx, err) // The first error is the one that explains.
	}
	return err
}

// Fail says that the batch cannot be answered. If it holds one call, that fails with the cause. Otherwise its calls
// come again one by one, so that only the bad one fails. Fail fails if the batch was already answered.
func (b *Batch) Fail(ctx context.Context, cause error) error {
	q := b.service.queue
	_, err := q.client.call(ctx, wire.RefuseRequest{Spec: q.spec, Batch: b.number, Cause: cause.Error()}.Frame(nil))
	return err
}
