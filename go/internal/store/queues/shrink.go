package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A barrier's insert is one chunk, so one late key would keep all of its rows in the store. This file moves such rows
// to a chunk of their own.

const (
	leastShrunk = 64 << 10 // To shrink a smaller chunk would save too little.
	mostCopied  = 8 << 20  // To copy more would delay other clients.
)

// An insert says whose rows a chunk has.
type insert struct {
	barrier   *barrier
	component int
	keys      []string
}

// shrinkIfMostlyTaken moves the chunk's last rows, if they are at most a quarter and all wait for other components.
func (c *chunk) shrinkIfMostlyTaken() {
	source := c.insert
	if source == nil || c.size < leastShrunk || c.rows == 0 || c.rows != c.incompleteRows {
		return
	}
	all := len(source.keys)
	if c.rows > all/4 || c.size/int64(all)*int64(c.rows) > mostCopied {
		return
	}
	c.insert = nil
	c.queue.inTurn(all, func() { c.shrink(source) })
}

func (c *chunk) shrink(source *insert) {
	late := insert{barrier: source.barrier, component: source.component}
	var rows []int
	for row, key := range source.keys {
		if p := source.partOf(key); p != nil && *p == (part{c, row}) {
			late.keys, rows = append(late.keys, key), append(rows, row)
		}
		c.queue.step()
	}
	if len(rows) == 0 { // They have all left while this waited for its turn.
		return
	}
	if contents, err := c.copyRows(rows); err == nil {
		c.moveRows(&late, contents)
	}
}

// partOf returns the insert's component of an incomplete key, or nil.
func (i *insert) partOf(key string) *part {
	if it := i.barrier.incomplete[key]; it != nil {
		return &it.parts[i.component]
	}
	return nil
}

// copyRows returns the encoding of a tensor that has these rows of the chunk's.
func (c *chunk) copyRows(rows []int) (contents []byte, err error) {
	tensor := c.tensors[0]
	data := c.queue.registry.table.Memory().Bytes()[c.Offset+tensor.Offset:][:tensor.Size]
	if tensor.DType != wire.String {
		return pickRows(data, int(tensor.Shape[0]), rows), nil
	}
	texts, err := layout.DecodeStrings(data, tensor.Shape)
	if err != nil {
		return nil, err
	}
	return layout.EncodeStrings(pickRows(texts, int(tensor.Shape[0]), rows)), nil
}

func pickRows[T any](values []T, rowCount int, rows []int) []T {
	size := len(values) / rowCount
	picked := make([]T, 0, size*len(rows))
	for _, row := range rows {
		picked = append(picked, values[row*size:][:size]...)
	}
	return picked
}

// moveRows makes a chunk of contents, and has the late keys use it in place of c. If the store has no room, c stays.
func (c *chunk) moveRows(late *insert, contents []byte) {
	q, r := c.queue, c.queue.registry
	shape := append([]int64{int64(len(late.keys))}, c.tensors[0].Shape[1:]...)
	tensors := []layout.Tensor{{DType: c.tensors[0].DType, Shape: shape, Size: int64(len(contents))}}
	plan, err := layout.NewPlan(tensors, layout.Element)
	size := plan.DataSize + int64(len(plan.Metadata))
	if err != nil || !r.keeper.Fits(size) {
		return
	}
	small := &chunk{queue: q, state: freed, tensors: tensors, size: size, insert: late}
	request := objects.Request{
		DataSize: plan.DataSize, MetadataSize: int64(len(plan.Metadata)), Freed: func() { small.setState(freed) },
		Bookkeeping: chunkCost + keysCost(late.keys) + itemsCost(len(late.keys), len(q.Components)),
	}
	fill := func(err error) {
		if err != nil {
			return
		}
		memory := r.table.Memory().Bytes()[small.Offset:]
		copy(memory, plan.Header)
		copy(memory[tensors[0].Offset:], contents)
		copy(memory[plan.DataSize:], plan.Metadata)
		q.inTurn(len(late.keys), func() { small.takeRowsFrom(c) })
		q.advance()
	}
	var hasPages bool
	if small.Ref, hasPages, err = r.keeper.Create(request, func(_ wire.Ref, err error) { fill(err) }); err == nil {
		small.setState(copying)
	}
	if hasPages {
		fill(nil)
	}
}

// takeRowsFrom makes c the home of its keys' rows, except for the keys that were completed while it got its pages.
func (c *chunk) takeRowsFrom(old *chunk) {
	for row, key := range c.insert.keys {
		if p := c.insert.partOf(key); p != nil && p.chunk == old {
			*p = part{c, row}
			c.rows++
			if old.incompleteRows--; old.incompleteRows == 0 {
				old.updateState()
			}
			old.releaseRow()
		}
		c.queue.step()
	}
	if c.incompleteRows = c.rows; c.rows == 0 {
		c.queue.registry.keeper.Release(c.Handle, 1)
	} else {
		c.updateState()
	}
}
