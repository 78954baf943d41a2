package queues

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// checkDeclaration is the rule for what any client may declare.
func checkDeclaration(spec wire.Spec, shapes shapeRule) error {
	switch {
	case spec.Name == "" || len(spec.Name) > wire.MaxNameSize:
		return invalid("a name must have from 1 to %d bytes, not %d", wire.MaxNameSize, len(spec.Name))
	case len(spec.Components) > layout.MaxTensors:
		return invalid("%s: an element holds at most %d tensors, not %d", spec, layout.MaxTensors, len(spec.Components))
	case min(spec.Capacity, spec.MemoryLimit, spec.Producers) < 0:
		return invalid("%s: a capacity, memory limit or number of producers is less than minimum 0", spec)
	}
	previous := ""
	for i, c := range spec.Components {
		if len(c.Name) > wire.MaxNameSize {
			return invalid("%s: a component's name may have at most %d bytes, not %d",
				spec, wire.MaxNameSize, len(c.Name))
		}
		if named := c.Name != "" || previous != ""; i > 0 && named && c.Name <= previous {
			return invalid("%s: the components' names must be distinct and sorted", spec)
		}
		previous = c.Name
		if _, err := layout.ByteSize(c.DType, knownDimensions(c.Shape)); err != nil {
			return err
		}
		switch {
		case shapes != exactShapes:
		case c.Shape == nil || slices.Contains(c.Shape, anySize):
			return invalid("%s: all shapes must be fully defined, and %s is not", spec, c.Shape)
		case slices.Contains(c.Shape, 0):
			return invalid("Empty tensors are not supported, but received shape '%s' at index %d", c.Shape, i)
		}
	}
	return nil
}

func knownDimensions(shape wire.Shape) []int64 {
	if !slices.Contains(shape, anySize) {
		return shape
	}
	return slices.DeleteFunc(slices.Clone(shape), func(size int64) bool { return size == anySize })
}

// anySize is a declared dimension that may vary.
const anySize = -1

// agreesWith returns an error unless a client that declares spec may use the queue.
func (q *queue) agreesWith(spec wire.Spec) error {
	has, wanted := q.Components, spec.Components
	if len(has) == 0 || len(wanted) == 0 {
		return nil
	}
	sameType := func(a, b wire.Component) bool { return a.DType == b.DType }
	sameShape := func(a, b wire.Component) bool {
		return slices.Equal(a.Shape, b.Shape) ||
			q.shapes == looseShapes && (len(b.Shape) == 0 || allows(a.Shape, b.Shape))
	}
	switch {
	case !slices.EqualFunc(has, wanted, sameType):
		return q.errDisagrees(spec, "types", func(c wire.Component) any { return c.DType })
	case !slices.EqualFunc(has, wanted, namesAgree):
		return q.errDisagrees(spec, "names", func(c wire.Component) any { return c.Name })
	case !slices.EqualFunc(has, wanted, sameShape):
		return q.errDisagrees(spec, "shapes", func(c wire.Component) any { return c.Shape })
	}
	return nil
}

// namesAgree lets a client that gives no names use a flat namedtuple as a plain tuple.
func namesAgree(a, b wire.Component) bool {
	return a.Name == b.Name || a.Name == "" && isTopLevelField(b.Name) || b.Name == "" && isTopLevelField(a.Name)
}

// isTopLevelField reports whether a name is a path of one step into a namedtuple: $<module:Type#0>.x
func isTopLevelField(name string) bool {
	return strings.HasPrefix(name, "$<") && strings.Contains(name, ":") &&
		strings.Count(name, "#") == 1 && !strings.Contains(name, "[")
}

func (q *queue) errDisagrees(spec wire.Spec, aspect string, of func(wire.Component) any) error {
	list := func(components []wire.Component) (values []any) {
		for _, c := range components {
			values = append(values, of(c))
		}
		return values
	}
	return invalid("%s has component %s %v but requested component %[2]s were %[4]v",
		q.Spec, aspect, list(q.Components), list(spec.Components))
}

// merged returns what the queue's declaration would be once spec had filled its gaps.
func (q *queue) merged(spec wire.Spec) wire.Spec {
	merged := q.Spec
	merged.Capacity = cmp.Or(q.Capacity, spec.Capacity)
	merged.MemoryLimit = cmp.Or(q.MemoryLimit, spec.MemoryLimit)
	merged.Producers = cmp.Or(q.Producers, spec.Producers)
	if len(q.Components) == 0 {
		merged.Components = spec.Components
	}
	return merged
}

// knownComponents returns the components with their shapes, or false if those are not known yet. A component of no
// declared rank gets the shape that the elements have in common.
func (q *queue) knownComponents() ([]wire.Component, bool) {
	components := slices.Clone(q.Components)
	for i, c := range components {
		if c.Shape == nil && q.commonShapes == nil {
			return nil, false
		} else if c.Shape == nil {
			components[i].Shape = q.commonShapes[i]
		}
	}
	return components, len(components) > 0 || q.shapes == undeclared
}

// adopt fills the gaps in the queue's declaration from spec.
func (q *queue) adopt(spec wire.Spec) {
	hadComponents := len(q.Components) > 0
	if q.Spec = q.merged(spec); q.shapes == undeclared {
		q.Components = nil
	}
	if q.bookkeeping == 0 || !hadComponents && len(q.Components) > 0 {
		q.recordDeclaration()
	}
}

// declare commits a spec that Registry.lookUp has passed. It adds the queue if that is new.
func (m *Member) declare(q *queue, spec wire.Spec) {
	if q.Incarnation == 0 {
		m.registry.add(q)
		if spec.Private {
			q.owner, m.owned[q] = m, struct{}{}
		}
	}
	if g, isGroup := q.kind.(*group); isGroup {
		g.declareSource(m, spec)
	}
	before := q.Spec
	q.gate(&spec)
	if q.adopt(spec); q.Producers != before.Producers || len(q.Components) != len(before.Components) {
		q.advance()
	}
}
