package tf

// #include "shim.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
	"unsafe"
)

// A plan is a set of feeds, fetches and targets. It is checked and compiled once, and then run often.
type plan struct {
	feeds   []feedSpec
	fetches []Output
	targets []*Operation
	watched bool // Whether its runs can be cancelled. See watch.h.
	// writesToInputs reports whether a kernel might overwrite a feed, which must then not lie in a store.
	writesToInputs func() bool

	threads          threadChooser
	onPool, onCaller callable
}

// A callable is a plan that TensorFlow has compiled, either for its thread pool or for the caller's thread.
type callable struct {
	mutex    sync.Mutex
	compiled bool
	handle   C.int64_t
}

type feedSpec struct {
	output Output
	dtype  DataType
	shape  Shape
}

type feed struct {
	output Output
	tensor *Tensor
}

// address identifies an operation, since several Go values can stand for the same one. It is 0 for nil.
func (op *Operation) address() uint64 {
	if op == nil {
		return 0
	}
	return uint64(uintptr(unsafe.Pointer(op.c)))
}

func sortFeeds(feeds map[Output]*Tensor) []feed {
	sorted := make([]feed, 0, len(feeds))
	for output, tensor := range feeds {
		sorted = append(sorted, feed{output, tensor})
	}
	slices.SortFunc(sorted, func(a, b feed) int {
		return cmp.Or(
			cmp.Compare(a.output.Op.address(), b.output.Op.address()),
			cmp.Compare(a.output.Index, b.output.Index),
		)
	})
	return sorted
}

func outputsOf(feeds []feed) (outputs []Output) {
	for _, feed := range feeds {
		outputs = append(outputs, feed.output)
	}
	return outputs
}

func (s *Session) findOrCreatePlan(feeds []feed, fetches []Output, targets []*Operation, watched bool) (*plan, error) {
	key := make([]byte, 0, 256)
	add := func(a uint64, b int) {
		key = binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(key, a), uint64(b))
	}
	add(uint64(len(feeds)), len(fetches))
	for _, feed := range feeds {
		add(feed.output.Op.address(), feed.output.Index)
	}
	for _, fetch := range fetches {
		add(fetch.Op.address(), fetch.Index)
	}
	for _, target := range targets {
		add(target.address(), 0)
	}
	if watched {
		key = append(key, 1)
	}
	s.plansMutex.RLock()
	p := s.plans[string(key)]
	s.plansMutex.RUnlock()
	if p != nil {
		return p, nil
	}
	p, err := s.newPlan(feeds, fetches, targets, watched)
	if err != nil {
		return nil, err
	}
	s.plansMutex.Lock()
	defer s.plansMutex.Unlock()
	p = cmp.Or(s.plans[string(key)], p)
	s.plans[string(key)] = p
	return p, nil
}

func (s *Session) newPlan(feeds []feed, fetches []Output, targets []*Operation, watched bool) (*plan, error) {
	g, fed := s.graph, outputsOf(feeds)
	if err := g.checkRun(fed, fetches, targets); err != nil {
		return nil, err
	}
	p := &plan{feeds: feedSpecs(fed), fetches: slices.Clone(fetches), targets: slices.Clone(targets), watched: watched}
	p.writesToInputs = sync.OnceValue(g.writesToInputs)
	needsPool := func(op *Operation) bool { return !bool(C.tfgo_fits_one_thread(g.c, op.c)) }
	p.threads.poolOnly = !s.local || slices.ContainsFunc(targets, needsPool) ||
		slices.ContainsFunc(fetches, func(fetch Output) bool { return needsPool(fetch.Op) })
	return p, nil
}

func (g *Graph) writesToInputs() bool { return bool(C.tfgo_writes_to_inputs(g.c)) }

func (g *Graph) checkRun(feeds, fetches []Output, targets []*Operation) error {
	if len(fetches)+len(targets) == 0 {
		return invalid("a run needs at least one fetch or target")
	}
	return g.checkEnds(feeds, fetches, targets)
}

// checkEnds checks that a run's feeds, fetches and targets are all in this graph.
func (g *Graph) checkEnds(feeds, fetches []Output, targets []*Operation) error {
	for _, feed := range feeds {
		if err := g.checkOutput(feed); err != nil {
			return invalid("a feed: %w", err)
		}
	}
	for i, target := range targets {
		if err := g.checkOperation(target); err != nil {
			return invalid("target %d: %w", i, err)
		}
	}
	return g.checkOutputs("fetch", fetches)
}

func feedSpecs(outputs []Output) (specs []feedSpec) {
	for _, output := range outputs {
		specs = append(specs, feedSpec{output, output.DataType() % refOffset, output.Shape()})
	}
	return specs
}

// accepts checks that t may be fed, as Python does. TensorFlow's optimizer trusts static shapes, so a
// tensor of another shape could give a wrong result.
func (spec feedSpec) accepts(t *Tensor) error {
	switch {
	case t.dtype != spec.dtype:
		return invalid("it takes %s, not %s", spec.dtype, t.dtype)
	case !spec.shape.IsCompatibleWith(Shape{t.shape}):
		return invalid("it takes shape %v, not %v", spec.shape, Shape{t.shape})
	case t.dtype == Resource && len(t.shape) > 0:
		return invalid("only a scalar resource can be fed")
	}
	return nil
}

// compile returns the handle of the compiled plan. A failure is not remembered, because a later change
// to the graph may mend it.
func (p *plan) compile(session *C.TF_Session, onCaller bool) (C.int64_t, error) {
	c := &p.onPool
	if onCaller {
		c = &p.onCaller
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.compiled {
		return c.handle, nil
	}
	feeds, targets := make([]C.TF_Output, len(p.feeds)), cOperations(p.targets)
	for i, feed := range p.feeds {
		feeds[i] = feed.output.c()
	}
	err := call(func(status *C.TF_Status) {
		c.handle = C.tfgo_prepare(session, unsafe.SliceData(feeds), C.int(len(feeds)),
			unsafe.SliceData(cOutputs(p.fetches)), C.int(len(p.fetches)),
			unsafe.SliceData(targets), C.int(len(targets)), C.bool(p.watched), C.bool(onCaller), status)
	})
	c.compiled = err == nil
	return c.handle, err
}
