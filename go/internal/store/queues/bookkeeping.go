package queues

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// These are estimates of the bytes of heap that one thing takes, which count against the table's budgets.
const (
	queueCost     = 2048
	componentCost = 128 // It is for one component of a declaration, or one tensor of a chunk.
	chunkCost     = 768
	keyCost       = 176
	partCost      = 16
	stringCost    = 16
	waitCost      = 1024
)

func declarationCost(spec wire.Spec) int64 {
	cost := len(spec.Name)
	for _, c := range spec.Components {
		cost += componentCost + len(c.Name) + 8*len(c.Shape)
	}
	return int64(cost)
}

func keysCost(keys []string) (cost int64) {
	for _, key := range keys {
		cost += stringCost + int64(len(key))
	}
	return cost
}

func itemsCost(keys, components int) int64 { return int64(keys * (keyCost + partCost*components)) }

// requestCost is the heap that a draft keeps of its request, but for any data that came with that.
func (d *draft) requestCost() int64 {
	return int64(2*len(d.Metadata)+componentCost*len(d.tensors)) + keysCost(d.keys) + declarationCost(d.spec)
}

// recordDeclaration counts the queue's declaration, which may have grown, against the budget.
func (q *queue) recordDeclaration() {
	cost := queueCost + declarationCost(q.Spec)
	q.registry.table.Record(cost - q.bookkeeping)
	q.bookkeeping = cost
}
