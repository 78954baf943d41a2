package executor

// A Fold is the running total of a loop. It keeps only the latest total, so a long loop needs little memory.
type Fold struct {
	op    *Operation
	total *Node
}

// NewFold starts a fold whose total is zero. The caller must call its End once.
func (op *Operation) NewFold(zero *Node) *Fold { return &Fold{op, zero.Retain()} }

// Step gets an item from next, and replaces the total with function(total, item), which it calls in the child.
// After an error the total is unchanged.
func (f *Fold) Step(child Executor, function *Node, next func(op *Operation) (*Node, error)) error {
	op := f.op.Nested()
	defer op.End()
	item, err := next(op)
	if err == nil {
		item, err = op.StructOf(f.total, item)
	}
	if err == nil {
		item, err = op.CallIn(child, function, item)
	}
	if err == nil {
		op.Own(f.total)
		f.total = item.Retain()
	}
	return err
}

// End returns the final total, which the fold's operation then owns.
func (f *Fold) End() *Node { return f.op.Own(f.total) }

// Total returns the running total, which is valid until the next Step or End.
func (f *Fold) Total() *Node { return f.total }
