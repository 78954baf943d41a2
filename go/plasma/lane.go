package plasma

import (
	"context"

	"github.com/tfplasma/tfplasma/go/internal/transport/link"
)

func (q queue) writerKey() link.SeatKey {
	return link.SeatKey{Queue: q.reader, Writes: true, Producer: q.producer}
}

// writeInLane is write without the store. If it returns false, the store must serve the call.
func (q queue) writeInLane(ctx context.Context, l *link.Link, w write) (bool, error) {
	seat := l.Seat(q.writerKey())
	if seat == nil {
		return false, nil
	}
	defer seat.Unref()
	slot, err := seat.Claim(ctx, w.plan)
	if slot == nil {
		return err != nil, err
	}
	defer slot.Release()
	if err := w.fillDraft(l, slot.Ref); err != nil {
		return true, err
	}
	return true, slot.Commit(ctx)
}

// takeInLane is take without the store. If it returns no element and no error, the store must serve the call.
func (q queue) takeInLane(ctx context.Context, l *link.Link, key link.SeatKey) (*Element, error) {
	seat := l.Seat(key)
	if seat == nil {
		return nil, nil
	}
	defer seat.Unref()
	slot, tensors, err := seat.Take(ctx)
	if slot == nil {
		return nil, err
	}
	l.Ref()
	chunk := &Object{ref: slot.Ref, link: l, slot: slot}
	e := &Element{Tensors: make([]Tensor, len(tensors)), Names: make([]string, len(tensors)), chunks: []*Object{chunk}}
	for i, t := range tensors {
		at := q.callersIndex(i)
		e.Tensors[at] = Tensor{dtype: DType(t.DType), shape: t.Shape, bytes: t.RowMajor(chunk.Data()), owner: chunk}
		e.Names[at] = seat.Components[i].Name
	}
	e.epoch = seat.Epoch
	return e, nil
}
