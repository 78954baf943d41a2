package plasma

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/queuewire"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Errors of staging areas and barriers.
var (
	// ErrQueueClosed is that of a writer, after Close.
	ErrQueueClosed error = status.Cancelled
	// ErrDrained is that of a reader, once too little is left after Close.
	ErrDrained error = status.OutOfRange
	// ErrProducerFailed is that of a reader, once too little is left after a producer has failed.
	ErrProducerFailed error = status.Aborted
)

// A Component is one tensor of each element of a staging area, or of each key of a barrier.
type Component struct {
	// Name is for staging areas whose elements are dicts in Python. Name all components or none.
	Name  string
	DType DType
	// In a staging area, a dimension may be -1 and an empty shape is not checked.
	// In a barrier, an empty shape is a scalar.
	Shape []int64
}

// queue is what staging areas and barriers have in common.
type queue struct {
	client   *Client
	spec     queues.Spec
	order    []int // For each of the store's components, the position of the caller's.
	producer uint64
}

func (c *Client) openQueue(ctx context.Context, spec queues.Spec, components []Component) (queue, error) {
	q := queue{client: c, spec: spec}
	for i := range components {
		q.order = append(q.order, i)
	}
	slices.SortStableFunc(q.order, func(a, b int) int { return slices.Compare([]byte(components[a].Name), []byte(components[b].Name)) })
	for _, i := range q.order {
		c := queues.Component{Name: components[i].Name, DType: layout.DType(components[i].DType), Shape: slices.Clone(components[i].Shape)}
		if c.Shape == nil && spec.Kind == queues.Barrier {
			c.Shape = queues.Shape{}
		}
		q.spec.Components = append(q.spec.Components, c)
	}
	reply, err := c.call(ctx, q.request(wire.Open).Bool(false))
	q.spec.Incarnation = queuewire.ReadSpec(&reply).Incarnation
	return q, err
}

func (q queue) request(kind uint32) wire.Frame {
	return queuewire.AppendSpec(wire.NewFrame(nil, kind), q.spec)
}

func (q queue) control(ctx context.Context, action queues.Action, text string) (a, b int64, err error) {
	reply, err := q.client.call(ctx, q.request(wire.Control).U8(uint8(action)).U64(q.producer).Text(text))
	return reply.I64(), reply.I64(), err
}

func (q queue) do(ctx context.Context, action queues.Action) error {
	_, _, err := q.control(ctx, action, "")
	return err
}

// Delete removes the area or barrier with all that is in it. Its waits end with ErrNotFound.
func (q queue) Delete(ctx context.Context) error { return q.do(ctx, queues.Delete) }

// EndEpoch ends this writer's part of the epoch. Its next write waits until all have ended it.
func (q queue) EndEpoch(ctx context.Context) error { return q.do(ctx, queues.EndEpoch) }

// produce runs work as one producer, and tells the readers how that ended.
func (q queue) produce(ctx context.Context, work func(queue) error) (err error) {
	number, _, err := q.control(ctx, queues.Join, "")
	if err != nil {
		return err
	}
	q.producer = uint64(number)
	failure := "it panicked"
	defer func() {
		// Readers must hear of it even if ctx is why it ended.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), link.Grace)
		defer cancel()
		if _, _, finishErr := q.control(ctx, queues.Finish, failure); err == nil {
			err = finishErr
		}
	}()
	if err = work(q); err != nil {
		failure = fmt.Sprintf("%q", err)
	} else {
		failure = ""
	}
	return err
}

// write waits for room, has fill write the data, and commits it unless fill fails.
func (q queue) write(ctx context.Context, offer queues.Offer, plan layout.Plan, inPlace bool, fill func([]byte) error) error {
	offer.Producer, offer.Metadata, offer.DataSize = q.producer, string(plan.Metadata), plan.DataSize
	request := queuewire.AppendOffer(q.request(wire.Offer), offer)
	if !inPlace && plan.DataSize <= wire.InlineLimit {
		data := make([]byte, plan.DataSize)
		if err := fill(data); err != nil {
			return err
		}
		_, err := q.client.call(ctx, append(request, data...))
		return err
	}
	return q.client.withLink(ctx, func(l *link.Link) error {
		body, err := l.Call(ctx, request, nil)
		if err != nil {
			return err
		}
		ref := refIn(body)
		defer l.Release(ref.Handle)
		if err := fill(l.Writable(ref)[:ref.DataSize]); err != nil {
			return err
		}
		_, err = l.Call(ctx, wire.NewFrame(nil, wire.Commit).Handle(ref.Handle), nil)
		return err
	})
}

func (q queue) writeCopy(ctx context.Context, offer queues.Offer, tensors []Tensor) error {
	plan, fill, err := planFor(tensors, layout.Element)
	if err != nil {
		return err
	}
	return q.write(ctx, offer, plan, false, func(data []byte) error {
		fill(data)
		return nil
	})
}

func (q queue) take(ctx context.Context, take queues.Take) (element *Element, epoch int64, err error) {
	err = q.client.withLink(ctx, func(l *link.Link) error {
		body, err := l.Call(ctx, queuewire.AppendTake(q.request(wire.Take), take), nil)
		if err != nil {
			return err
		}
		reply := wire.NewReader(body)
		taken := queuewire.ReadTaken(&reply)
		epoch = taken.Epoch
		element, err = q.assemble(l, taken)
		return err
	})
	return element, epoch, err
}

// epoch yields what takes of count give until the readers' epoch ends, or one error.
func (q queue) epoch(ctx context.Context, count int) iter.Seq2[*Element, error] {
	return func(yield func(*Element, error) bool) {
		take := queues.Take{Count: int64(count), Epoch: queues.CurrentEpoch}
		for {
			element, epoch, err := q.take(ctx, take)
			if errors.Is(err, ErrDrained) || !yield(element, err) || err != nil {
				return
			}
			take.Epoch = epoch
		}
	}
}
