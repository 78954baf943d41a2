package plasma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// These errors come from queues, that is from staging areas and barriers. Match them with errors.Is.
var (
	// ErrQueueClosed is returned by a write when the queue is closed.
	ErrQueueClosed error = wire.Cancelled
	// ErrDrained is returned by a read when the queue is closed and has fewer elements than the read asks
	// for.
	ErrDrained error = wire.OutOfRange
	// ErrProducerFailed is returned by a read when a producer has failed, and its epoch is over or no
	// producer is left.
	ErrProducerFailed error = wire.Aborted
)

// A Component declares one tensor of each element of a staging area, or of each key of a barrier.
type Component struct {
	// Name is a key if Python sees the staging area's elements as dicts, and a path such as $[0]["ids"] if
	// they are nested. Tuple and Dict work out such names. Name all components or none.
	Name  string
	DType DType
	// In a staging area, a dimension of -1 allows any size, and an empty Shape allows any shape. In a
	// barrier, an empty Shape means a scalar.
	Shape []int64
}

// queue is what staging areas and barriers have in common.
type queue struct {
	client   *Client
	spec     wire.Spec
	order    []int    // The store's component i is the caller's component order[i].
	ownNames []string // A barrier's components have these names in this client, and none in the store.
	serving  bool     // Its takes are a server's batches.
	producer uint64   // The number that joining gave, or 0 outside Produce.
	reader   uint64   // A random number by which the store tells this reader's iterators from others'.
}

func (c *Client) openQueue(ctx context.Context, spec wire.Spec, components []Component) (queue, error) {
	q := queue{client: c, spec: spec, reader: rand.Uint64()}
	for i := range components {
		q.order = append(q.order, i)
	}
	// The store wants the components sorted by name.
	slices.SortStableFunc(q.order, func(a, b int) int { return cmp.Compare(components[a].Name, components[b].Name) })
	for _, i := range q.order {
		given := components[i]
		c := wire.Component{Name: given.Name, DType: wire.DType(given.DType), Shape: slices.Clone(given.Shape)}
		if c.Shape == nil && spec.Kind == wire.Barrier {
			c.Shape = wire.Shape{}
		}
		q.spec.Components = append(q.spec.Components, c)
	}
	err := q.open(ctx)
	return q, err
}

func (q *queue) open(ctx context.Context) error {
	reply, err := q.client.call(ctx, wire.OpenRequest{Spec: q.spec}.Frame(nil))
	q.spec.Incarnation = wire.ReadOpenReply(&reply).Spec.Incarnation
	return err
}

func (q queue) control(ctx context.Context, action wire.Action, text string) (wire.ControlReply, error) {
	request := wire.ControlRequest{Spec: q.spec, Action: action, Producer: q.producer, Failure: text}
	body, err := q.client.call(ctx, request.Frame(nil))
	return wire.ReadControlReply(&body), err
}

func (q queue) do(ctx context.Context, action wire.Action) error {
	_, err := q.control(ctx, action, "")
	return err
}

// Delete removes the area or barrier with all that is in it. Calls that are waiting on it, and later calls,
// fail with ErrNotFound.
func (q queue) Delete(ctx context.Context) error { return q.do(ctx, wire.ActionDelete) }

// EndEpoch ends this writer's part of the epoch, which is one run of elements that the producers end
// together. Its next write waits until all the producers have ended it. It fails with ErrQueueClosed if the
// queue is closed.
func (q queue) EndEpoch(ctx context.Context) error { return q.do(ctx, wire.ActionEndEpoch) }

// produce joins the queue as a producer, runs work, and tells the store whether work succeeded.
func (q queue) produce(ctx context.Context, work func(queue) error) (err error) {
	joined, err := q.control(ctx, wire.ActionJoin, "")
	if err != nil {
		return err
	}
	q.producer = joined.Producer
	failure := "it panicked"
	defer func() {
		// Readers must learn that the producer has finished, even if it did so because ctx ended.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), link.Grace)
		defer cancel()
		if _, finishErr := q.control(ctx, wire.ActionFinish, failure); err == nil {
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

// A write is one element on its way to a queue.
type write struct {
	to   wire.Address
	plan layout.Plan
	fill func(data []byte) error
	// inPlace says that fill is a user's code, which must get the store's own memory.
	inPlace bool
	// committed gets the reply to the commit. If it is nil, a small element travels inside the request.
	committed *wire.CommitReply
}

// write waits for room for an element, has its data filled in, and commits it unless that fails.
func (q queue) write(ctx context.Context, w write) error {
	return q.client.withLink(ctx, func(l *link.Link) error {
		for {
			if done, err := q.writeInLane(ctx, l, w); done {
				return err
			}
			if err := q.writeInStore(ctx, l, w); !l.TakeSeat(q.writerKey(), err) {
				return err
			}
		}
	})
}

func (q queue) writeInStore(ctx context.Context, l *link.Link, w write) error {
	offer := wire.Offer{To: w.to, Metadata: string(w.plan.Metadata), DataSize: w.plan.DataSize}
	request := wire.OfferRequest{Spec: q.spec, Offer: offer}
	isInline := !w.inPlace && w.committed == nil && offer.DataSize <= wire.InlineLimit
	if isInline {
		request.Data = make([]byte, offer.DataSize)
		if err := w.fill(request.Data); err != nil {
			return err
		}
	}
	body, err := l.Call(ctx, request.Frame(nil), nil)
	if err != nil || isInline {
		return err
	}
	ref := refIn(body)
	defer l.Release(ref.Handle)
	if err := w.fillDraft(l, ref); err != nil {
		return err
	}
	if body, err = l.Call(ctx, wire.CommitRequest{Handle: ref.Handle}.Frame(nil), nil); w.committed != nil {
		reply := wire.NewReader(body)
		*w.committed = wire.ReadCommitReply(&reply)
	}
	return err
}

// fillDraft guards the draft against a user's code, which may keep slices of it.
func (w write) fillDraft(l *link.Link, ref wire.Ref) error {
	if !w.inPlace {
		return w.fill(l.Writable(ref)[:ref.DataSize])
	}
	guard := l.Guard(ref)
	defer guard.Close()
	if err := w.fill(guard.Bytes); err != nil {
		return err
	}
	return guard.Revoke()
}

// writeCopy completes a write with the plan and the contents of some tensors, and makes it.
func (q queue) writeCopy(ctx context.Context, w write, tensors []Tensor) error {
	plan, fill, err := planFor(tensors, layout.Element)
	if err != nil {
		return err
	}
	w.plan, w.fill = plan, func(data []byte) error {
		fill(data)
		return nil
	}
	return whileRetained(tensors, func() error { return q.write(ctx, w) })
}

func (q queue) take(ctx context.Context, what wire.Selector) (element *Element, err error) {
	next, mayUseLane := what.(wire.Next)
	key := link.SeatKey{Queue: q.reader, Iterator: next.Iterator}
	err = q.client.withLink(ctx, func(l *link.Link) error {
		for {
			if mayUseLane {
				if element, err = q.takeInLane(ctx, l, key); element != nil || err != nil {
					return err
				}
			}
			if element, err = q.takeInStore(ctx, l, what); !l.TakeSeat(key, err) {
				return err
			}
		}
	})
	return element, err
}

func (q queue) takeInStore(ctx context.Context, l *link.Link, what wire.Selector) (*Element, error) {
	request := wire.TakeRequest{Spec: q.spec, What: what}.Frame(nil)
	body, err := l.Call(ctx, request, nil)
	if err != nil {
		return nil, err
	}
	reply := wire.NewReader(body)
	element, err := q.assemble(l, wire.ReadTakeReply(&reply).Taken)
	if err != nil {
		l.GiveUp(request)
	}
	return element, err
}

func (q queue) leave(what wire.Selector) {
	q.client.send(wire.LeaveRequest{Spec: q.spec, What: what}.Frame(nil))
}

// epoch takes count items at a time and yields them, until the epoch ends or it has yielded an error.
func (q queue) epoch(ctx context.Context, count int) iter.Seq2[*Element, error] {
	return func(yield func(*Element, error) bool) {
		err := q.iterate(ctx, count, func(element *Element) bool { return yield(element, nil) })
		if err != nil && !errors.Is(err, ErrDrained) {
			yield(nil, err)
		}
	}
}

func (q queue) readEpoch(ctx context.Context, count int, use func(*Element) error) (err error) {
	isEmpty := true
	end := q.iterate(ctx, count, func(element *Element) bool {
		defer element.Release()
		isEmpty, err = false, use(element)
		return err == nil
	})
	// A stream that ends in the middle of an epoch ends that epoch too, and the next call finds it drained.
	if errors.Is(end, ErrDrained) && (!isEmpty || strings.HasPrefix(end.Error(), wire.EndOfEpoch)) {
		return nil
	}
	return cmp.Or(err, end)
}

// iterate passes visit the elements of one epoch, until visit returns false or a take fails. It returns that take's
// error, which matches ErrDrained at the end of the epoch and at the end of the stream.
func (q queue) iterate(ctx context.Context, count int, visit func(*Element) bool) error {
	next := wire.Next{Count: int64(count), Reader: q.reader, Origin: q.spec.Incarnation, Iterator: rand.Uint64() | 1}
	defer q.leave(next)
	for {
		element, err := q.take(ctx, next)
		if err != nil || !visit(element) {
			return err
		}
		next.KnowsEpoch, next.Epoch = true, element.epoch
	}
}
