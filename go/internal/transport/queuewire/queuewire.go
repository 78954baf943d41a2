// Package queuewire encodes the native protocol's messages about staging areas and barriers.
// cc/client/queue.cc is its counterpart in C++.
package queuewire

import (
	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

func appendList[T any](f wire.Frame, items []T, appendItem func(wire.Frame, T) wire.Frame) wire.Frame {
	f = f.U32(uint32(len(items)))
	for _, item := range items {
		f = appendItem(f, item)
	}
	return f
}

func readList[T any](r *wire.Reader, leastItemSize int, readItem func(*wire.Reader) T) []T {
	items := make([]T, r.Count(leastItemSize))
	for i := range items {
		items[i] = readItem(r)
	}
	return items
}

func appendComponent(f wire.Frame, c queues.Component) wire.Frame {
	return appendList(f.Text(c.Name).U8(uint8(c.DType)).Bool(c.Shape != nil), c.Shape, wire.Frame.I64)
}

func readComponent(r *wire.Reader) queues.Component {
	c := queues.Component{Name: r.Text(), DType: layout.DType(r.U8())}
	if ranked, shape := r.Bool(), readList(r, 8, (*wire.Reader).I64); ranked {
		c.Shape = shape
	}
	return c
}

const leastComponentSize = 10

// AppendSpec appends what every request starts with.
func AppendSpec(f wire.Frame, s queues.Spec) wire.Frame {
	f = f.U8(uint8(s.Kind)).Text(s.Name).Bool(s.Private).U64(s.Incarnation).I64(s.Capacity).I64(s.MemoryLimit).I64(s.Producers)
	return appendList(f, s.Components, appendComponent)
}

// ReadSpec takes a Spec.
func ReadSpec(r *wire.Reader) queues.Spec {
	return queues.Spec{
		Kind: queues.Kind(r.U8()), Name: r.Text(), Private: r.Bool(), Incarnation: r.U64(),
		Capacity: r.I64(), MemoryLimit: r.I64(), Producers: r.I64(),
		Components: readList(r, leastComponentSize, readComponent),
	}
}

// AppendOffer appends o.
func AppendOffer(f wire.Frame, o queues.Offer) wire.Frame {
	return appendList(f.U64(o.Producer).I64(int64(o.Component)), o.Keys, wire.Frame.Text).Text(o.Metadata).I64(o.DataSize)
}

// ReadOffer takes an Offer.
func ReadOffer(r *wire.Reader) queues.Offer {
	return queues.Offer{Producer: r.U64(), Component: int(r.I64()), Keys: readList(r, 4, (*wire.Reader).Text), Metadata: r.Text(), DataSize: r.I64()}
}

// AppendTake appends t.
func AppendTake(f wire.Frame, t queues.Take) wire.Frame {
	return f.I64(t.Count).Bool(t.Peek).Bool(t.AllowSmall).I64(t.Epoch)
}

// ReadTake takes a Take.
func ReadTake(r *wire.Reader) queues.Take {
	return queues.Take{Count: r.I64(), Peek: r.Bool(), AllowSmall: r.Bool(), Epoch: r.I64()}
}

// AppendTaken appends t.
func AppendTaken(f wire.Frame, t queues.Taken) wire.Frame {
	f = appendList(f.I64(t.Epoch).Bool(t.Lent), t.Chunks, wire.Frame.Ref)
	f = appendList(f, t.Components, appendComponent)
	f = appendList(appendList(f, t.Indices, wire.Frame.I64), t.Keys, wire.Frame.Text)
	return appendList(f, t.Runs, func(f wire.Frame, runs []queues.Run) wire.Frame {
		return appendList(f, runs, func(f wire.Frame, run queues.Run) wire.Frame { return f.U32(run.Chunk).U32(run.First).U32(run.Count) })
	})
}

// ReadTaken takes a Taken.
func ReadTaken(r *wire.Reader) queues.Taken {
	return queues.Taken{
		Epoch: r.I64(), Lent: r.Bool(), Chunks: readList(r, 32, (*wire.Reader).Ref),
		Components: readList(r, leastComponentSize, readComponent),
		Indices:    readList(r, 8, (*wire.Reader).I64), Keys: readList(r, 4, (*wire.Reader).Text),
		Runs: readList(r, 4, func(r *wire.Reader) []queues.Run {
			return readList(r, 12, func(r *wire.Reader) queues.Run { return queues.Run{Chunk: r.U32(), First: r.U32(), Count: r.U32()} })
		}),
	}
}
