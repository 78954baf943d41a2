package objects

import (
	"maps"
	"slices"
)

const (
	// Only objects under this size are packed. The gaps between larger ones waste little.
	smallObject = 64 << 10
	// packBlock is the size of the ranges that are emptied, and of those that are filled. It is a huge page.
	packBlock = 2 << 20
	// alignment is that of Memory's ranges.
	alignment = 64
)

func (o *object) movable() bool {
	return o.state == sealed && o.holders == 0 && !o.spilled && !o.preparing &&
		o.Size() > 0 && o.Size() < smallObject
}

// Pack moves small objects side by side, so that the pages that they shared with gaps can be reused or returned.
// No one knows where an object lies unless they hold it, so the others can move. isSparse says whether a range is worth
// emptying. Pack works in slices, and calls done at the end.
func (t *Table) Pack(isSparse func(start, end int64) bool, done func()) {
	t.InSlices(t.Len(), func(step func()) {
		defer done()
		// Emptying one block after another frees pages as quickly as it takes them.
		blocks := map[int64][]*object{}
		for o := range t.objects.all() {
			if start := o.Offset / packBlock * packBlock; o.movable() {
				blocks[start] = append(blocks[start], o)
			}
			step()
		}
		target := packer{table: t}
		defer target.freeRest()
		for _, start := range slices.Sorted(maps.Keys(blocks)) {
			if !isSparse(start, start+packBlock) {
				continue
			}
			for _, o := range blocks[start] {
				if o.movable() && !target.move(o) {
					return
				}
				for range 1 + min(o.Size(), smallObject)/bytesPerStep {
					step()
				}
			}
		}
	})
}

// A packer has the unused part of the block that Pack is filling.
type packer struct {
	table     *Table
	next, end int64
}

// move returns false if there is no memory for another block.
func (p *packer) move(o *object) bool {
	memory, size := p.table.memory, (o.Size()+alignment-1)/alignment*alignment
	if size > p.end-p.next {
		p.freeRest()
		offset, err := p.table.AllocateNow(packBlock)
		if err != nil {
			return false
		}
		p.next, p.end = offset, offset+packBlock
	}
	copy(memory.Bytes()[p.next:], p.table.bytes(o))
	memory.Free(o.Offset, o.Size())
	o.Offset, p.next = p.next, p.next+size
	return true
}

func (p *packer) freeRest() {
	p.table.memory.Free(p.next, p.end-p.next)
	p.next = p.end
}
