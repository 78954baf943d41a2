package plasma

import (
	"context"
	"errors"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// ServiceConfig describes a service. If clients give different limits, the store keeps the first that is not 0.
type ServiceConfig struct {
	// Capacity is the most calls that can be under way, after which callers wait. The default is 1,024.
	Capacity int64
}

// A Service joins callers to servers, in any processes, by a name in the store. It is safe for concurrent use.
//
// The first axis of every tensor is its rows. A server gets the rows of several calls as one batch, and each
// caller gets its own rows of the reply.
type Service struct{ queue queue }

// Service opens the service with this name, and creates it if there is none. It fails with ErrInvalid if the name
// or config is not allowed, or if another kind of queue has the name.
func (c *Client) Service(ctx context.Context, name string, config ServiceConfig) (*Service, error) {
	q, err := c.openQueue(ctx, wire.Spec{Kind: wire.Service, Name: name, Capacity: config.Capacity}, nil)
	if err != nil {
		return nil, err
	}
	q.spec.Incarnation = 0 // Callers carry on after a restart of the store.
	return &Service{q}, nil
}

// Call sends a copy of the inputs, waits for a server to answer, and returns the outputs. The caller must release
// them. It fails with ErrInvalid if the inputs differ in their rows or the server refuses them, with
// ErrProducerFailed if the server has died, with ErrQueueClosed if the service is closed, and with ErrFull if the
// store has no room.
func (s *Service) Call(ctx context.Context, inputs ...Tensor) (*Element, error) {
	return s.call(ctx, make([]string, len(inputs)), inputs)
}

// CallNamed is like Call, for inputs that have names. A server in Python sees a dict.
func (s *Service) CallNamed(ctx context.Context, inputs map[string]Tensor) (*Element, error) {
	names, tensors := sortByName(inputs)
	return s.call(ctx, names, tensors)
}

func (s *Service) call(ctx context.Context, names []string, inputs []Tensor) (outputs *Element, err error) {
	ticket := rand.Uint64()
	if err = s.queue.writeUndeclared(ctx, write{to: wire.ToServers{Ticket: ticket}}, names, inputs); err == nil {
		outputs, err = s.queue.take(ctx, wire.Answer{Ticket: ticket})
	}
	if err != nil {
		s.queue.leave(wire.Answer{Ticket: ticket})
	}
	return outputs, err
}

// writeUndeclared writes to a queue whose every write declares its own components. The number is the offer's producer.
func (q queue) writeUndeclared(ctx context.Context, w write, names []string, tensors []Tensor) error {
	if len(tensors) == 0 {
		return wire.Errorf(wire.InvalidArgument, "%s: there must be at least one tensor", q.spec)
	}
	for i, t := range tensors {
		q.spec.Components = append(q.spec.Components, wire.Component{Name: names[i], DType: wire.DType(t.dtype)})
	}
	return q.writeCopy(ctx, w, tensors)
}

func sortByName(named map[string]Tensor) (names []string, tensors []Tensor) {
	names = slices.Sorted(maps.Keys(named))
	for _, name := range names {
		tensors = append(tensors, named[name])
	}
	return names, tensors
}

// Batches makes the caller a server, and yields batches of at most maxSize rows. A batch goes out when it is full,
// when its oldest call has waited for maxWait, or when no more callers are expected. A larger call is split among
// batches, so its rows must not depend on each other. The loop's body must answer each one. The sequence ends once the
// service is closed and has no calls left, or after it has yielded an error, such as ErrInvalid for a maxSize below 1.
func (s *Service) Batches(ctx context.Context, maxSize int, maxWait time.Duration) iter.Seq2[*Batch, error] {
	return s.batches(ctx, maxSize, maxWait, false)
}

// WholeCalls is like Batches, but a call of more than maxSize rows is a batch of its own. With a maxSize of 1 each call
// comes alone, and its reply may have any shapes.
func (s *Service) WholeCalls(ctx context.Context, maxSize int, maxWait time.Duration) iter.Seq2[*Batch, error] {
	return s.batches(ctx, maxSize, maxWait, true)
}

func (s *Service) batches(ctx context.Context, size int, maxWait time.Duration, whole bool) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		q := s.queue
		q.serving = true
		calls := wire.Calls{Server: rand.Uint64(), MostRows: int64(size), MaxWait: int64(maxWait), WholeCalls: whole}
		defer q.leave(calls)
		for {
			inputs, err := q.take(ctx, calls)
			if err != nil {
				if !errors.Is(err, ErrDrained) {
					yield(nil, err)
				}
				return
			}
			goOn := yield(&Batch{inputs.calls, inputs.Names, s, inputs.batch}, nil)
			if inputs.Release(); !goOn {
				return
			}
		}
	}
}

// Waiting returns the number of calls that no server has yet.
func (s *Service) Waiting(ctx context.Context) (int, error) {
	sizes, err := s.queue.control(ctx, wire.ActionSize, "")
	return int(sizes.Ready), err
}

// Close makes further calls fail with ErrQueueClosed. Servers get the calls that are left, and then their loops end.
func (s *Service) Close(ctx context.Context) error { return s.queue.do(ctx, wire.ActionClose) }

// Delete removes the service, and frees its name. Calls and servers that are waiting on it fail with ErrNotFound.
func (s *Service) Delete(ctx context.Context) error { return s.queue.Delete(ctx) }
