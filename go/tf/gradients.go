package tf

// #include "shim.h"
import "C"

import (
	"cmp"
	"runtime"
	"unsafe"
)

// AddGradients adds the operations that differentiate the sum of y with respect to each of x, and returns
// a gradient for each of x. If dx is not empty, it has the gradient that flows into each of y, which is
// otherwise all ones. The new operations' names begin with prefix, or with a free name if that is empty.
//
// It fails with InvalidArgument if an output is not of this graph, if dx does not match y, if the prefix
// is taken, or if no y depends on one of x. It fails with NotFound if TensorFlow's C++ library has no
// gradient for an op between x and y. A failure may leave unused operations in the graph.
func (g *Graph) AddGradients(prefix string, y []Output, x []Output, dx []Output) ([]Output, error) {
	if err := g.checkGradients(y, x, dx); err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(g)
	var texts cStrings
	defer texts.free()
	var cPrefix *C.char
	if prefix != "" {
		if cPrefix = texts.add("the prefix", prefix); texts.err != nil {
			return nil, texts.err
		}
	}
	var seeds *C.TF_Output
	if len(dx) > 0 {
		seeds = unsafe.SliceData(cOutputs(dx))
	}
	added := make([]C.TF_Output, len(x))
	err := call(func(status *C.TF_Status) {
		C.TF_AddGradientsWithPrefix(g.c, cPrefix, unsafe.SliceData(cOutputs(y)), C.int(len(y)),
			unsafe.SliceData(cOutputs(x)), C.int(len(x)), seeds, status, unsafe.SliceData(added))
	})
	if err != nil {
		return nil, err
	}
	gradients := make([]Output, len(x))
	for i, c := range added {
		if c.oper == nil {
			return nil, invalid("no gradient flows from y to %v", x[i])
		}
		gradients[i] = g.output(c)
	}
	return gradients, nil
}

func (g *Graph) checkGradients(y, x, dx []Output) error {
	if err := g.check(); err != nil {
		return err
	}
	if len(y) == 0 || len(x) == 0 {
		return invalid("gradients need at least one y and one x, not %d and %d", len(y), len(x))
	}
	if len(dx) != 0 && len(dx) != len(y) {
		return invalid("dx must be empty or have a gradient for each of the %d outputs in y, not %d", len(y), len(dx))
	}
	if err := cmp.Or(g.checkOutputs("y", y), g.checkOutputs("x", x), g.checkOutputs("dx", dx)); err != nil {
		return err
	}
	for i, seed := range dx {
		// TensorFlow would broadcast a seed of another shape in some gradients, and give wrong ones.
		if seed.DataType() != y[i].DataType()%refOffset || !seed.Shape().IsCompatibleWith(y[i].Shape()) {
			return invalid("dx %d is %s of shape %v, but y %[1]d is %[4]s of shape %v",
				i, seed.DataType(), seed.Shape(), y[i].DataType(), y[i].Shape())
		}
	}
	return nil
}
