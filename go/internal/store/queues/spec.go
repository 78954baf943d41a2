package queues

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

const maxNameSize = 4096

// A Kind of queue.
type Kind uint8

// The native protocol carries these numbers.
const (
	Area Kind = iota
	Barrier
)

// A Spec names a queue, and says what its user expects of it. Every request carries one, and the
// first that names a queue creates it.
type Spec struct {
	Kind Kind
	Name string
	// Private queues end with the connection that created them.
	Private bool
	// Incarnation, unless it is 0, must be the queue's: then a deleted queue is not created again.
	Incarnation uint64
	// The first value other than 0 fixes each of these.
	Capacity, MemoryLimit, Producers int64
	// Components may be empty. Named ones are in the order of their names.
	Components []Component
}

// A Component is one tensor of each element.
type Component struct {
	Name  string
	DType layout.DType
	Shape Shape
}

// A Shape may be nil, for any rank, and a dimension may be -1, for any size.
type Shape []int64

func (s Shape) String() string {
	if s == nil {
		return "<unknown>"
	}
	return strings.NewReplacer(" ", ",", "-1", "?").Replace(fmt.Sprint([]int64(s)))
}

// allows is for staging areas, in which TensorFlow's programs declare [] and put any shape.
func (s Shape) allows(other Shape) bool {
	return len(s) == 0 || other == nil ||
		slices.EqualFunc(s, other, func(a, b int64) bool { return a == b || a == -1 || b == -1 })
}

func (s Spec) String() string {
	if s.Kind == Barrier {
		return fmt.Sprintf("Barrier '%s'", s.Name)
	}
	return fmt.Sprintf("Staging area '%s'", s.Name)
}

func invalid(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, format, args...)
}

func (s Spec) check() error {
	switch {
	case s.Kind > Barrier:
		return invalid("there is no queue of kind %d", s.Kind)
	case s.Name == "" || len(s.Name) > maxNameSize:
		return invalid("a name must have from 1 to %d bytes, not %d", maxNameSize, len(s.Name))
	case len(s.Components) > layout.MaxTensors:
		return invalid("%s: an element holds at most %d tensors, not %d", s, layout.MaxTensors, len(s.Components))
	case min(s.Capacity, s.MemoryLimit, s.Producers) < 0:
		return invalid("%s: a capacity, memory limit or number of producers is less than minimum 0", s)
	}
	for i, c := range s.Components {
		if len(c.Name) > maxNameSize || i > 0 && c.Name+s.Components[i-1].Name != "" && c.Name <= s.Components[i-1].Name {
			return invalid("%s: the components' names must be short, distinct and sorted", s)
		}
		known := slices.DeleteFunc(slices.Clone(c.Shape), func(n int64) bool { return n == -1 })
		size, err := layout.ByteSize(c.DType, known)
		switch {
		case err != nil:
			return err
		case s.Kind == Barrier && (c.Shape == nil || len(known) < len(c.Shape)):
			return invalid("%s: all shapes must be fully defined, and %s is not", s, c.Shape)
		case s.Kind == Barrier && size == 0:
			return invalid("Empty tensors are not supported, but received shape '%s' at index %d", c.Shape, i)
		}
	}
	return nil
}

// agree returns an error unless a user of s may open it as other.
func (s Spec) agree(other Spec) error {
	if s.Kind != other.Kind {
		return invalid("%s exists, but requested was %s", s, other)
	}
	if len(s.Components) == 0 || len(other.Components) == 0 {
		return nil
	}
	for _, aspect := range []struct {
		name  string
		of    func(Component) any
		agree func(a, b Component) bool
	}{
		{"types", func(c Component) any { return c.DType }, func(a, b Component) bool { return a.DType == b.DType }},
		{"names", func(c Component) any { return c.Name }, func(a, b Component) bool { return a.Name == b.Name }},
		{"shapes", func(c Component) any { return c.Shape }, func(a, b Component) bool {
			return slices.Equal(a.Shape, b.Shape) || s.Kind == Area && (len(b.Shape) == 0 || a.Shape.allows(b.Shape))
		}},
	} {
		if slices.EqualFunc(s.Components, other.Components, aspect.agree) {
			continue
		}
		list := func(components []Component) (values []any) {
			for _, c := range components {
				values = append(values, aspect.of(c))
			}
			return values
		}
		return invalid("%s has component %s %v but requested component %[2]s were %[4]v", s, aspect.name, list(s.Components), list(other.Components))
	}
	return nil
}

// fits returns an error unless an element of a staging area has these components.
func (s Spec) fits(tensors []layout.Tensor) error {
	if len(s.Components) != 0 && len(tensors) != len(s.Components) {
		return invalid("%s: unexpected number of inputs %d vs %d", s, len(tensors), len(s.Components))
	}
	for i, c := range s.Components {
		if tensors[i].DType != c.DType {
			return invalid("%s: datatypes do not match: component %d is %s, not %s", s, i, c.DType, tensors[i].DType)
		}
		if !c.Shape.allows(tensors[i].Shape) {
			return invalid("%s: shapes %s and %s of component %d are incompatible", s, Shape(tensors[i].Shape), c.Shape, i)
		}
	}
	return nil
}
