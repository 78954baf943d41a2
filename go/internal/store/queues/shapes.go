package queues

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// allows does not check a declared [], because TensorFlow's programs declare that and put any shape.
func allows(declared, shape wire.Shape) bool {
	return len(declared) == 0 ||
		slices.EqualFunc(declared, shape, func(a, b int64) bool { return a == b || a == anySize || b == anySize })
}

// widened returns the narrowest shape that allows both.
func widened(a, b wire.Shape) wire.Shape {
	if a == nil || len(a) != len(b) {
		return nil
	}
	wide := slices.Clone(a)
	for axis := range wide {
		if a[axis] != b[axis] {
			wide[axis] = anySize
		}
	}
	return wide
}

// commonShapes are the narrowest shapes that allow some elements, with any first dimension.
type commonShapes []wire.Shape

func (shapes *commonShapes) widen(tensors []layout.Tensor) {
	for i, t := range tensors {
		if i == len(*shapes) {
			first := append(wire.Shape{}, t.Shape...)
			if len(first) > 0 {
				first[0] = anySize // The last batch is often short.
			}
			*shapes = append(*shapes, first)
		}
		if common := (*shapes)[i]; len(common) != len(t.Shape) || !allows(common, t.Shape) {
			(*shapes)[i] = widened(common, t.Shape)
		}
	}
}

// checkElement returns an error unless the tensors are what spec declares.
func checkElement(spec wire.Spec, tensors []layout.Tensor) error {
	if len(spec.Components) != 0 && len(tensors) != len(spec.Components) {
		return invalid("%s: unexpected number of inputs %d vs %d", spec, len(tensors), len(spec.Components))
	}
	for i, c := range spec.Components {
		if tensors[i].DType != c.DType {
			return invalid("%s: datatypes do not match: component %d is %s, not %s", spec, i, c.DType, tensors[i].DType)
		}
		if !allows(c.Shape, tensors[i].Shape) {
			return invalid("%s: shapes %s and %s of component %d are incompatible. If they may vary, declare shapes=%s",
				spec, wire.Shape(tensors[i].Shape), c.Shape, i, shapesToDeclare(spec.Components, tensors))
		}
	}
	return nil
}

// shapesToDeclare writes, as Python, the shapes that allow both what was declared and the tensors.
func shapesToDeclare(components []wire.Component, tensors []layout.Tensor) string {
	named := components[len(components)-1].Name != ""
	asPython := strings.NewReplacer("<unknown>", "None", "?", "None", ",", ", ")
	shapes := make([]string, len(components))
	for i, c := range components {
		if shapes[i] = asPython.Replace(widened(c.Shape, tensors[i].Shape).String()); named {
			shapes[i] = strconv.Quote(c.Name) + ": " + shapes[i]
		}
	}
	if named {
		return fmt.Sprintf("{%s}", strings.Join(shapes, ", "))
	}
	return fmt.Sprintf("[%s]", strings.Join(shapes, ", "))
}

// withShapes returns a copy of the components that has these shapes.
func withShapes(components []wire.Component, shapes []wire.Shape) []wire.Component {
	components = slices.Clone(components)
	for i := range components {
		components[i].Shape = shapes[i]
	}
	return components
}

func withAnyShapes(components []wire.Component) []wire.Component {
	return withShapes(components, make([]wire.Shape, len(components)))
}

// narrowed returns components that allow only the shapes that declared allows too. That may be empty.
func narrowed(components, declared []wire.Component) []wire.Component {
	components = slices.Clone(components)
	for i, c := range declared {
		if len(c.Shape) == 0 {
			continue
		}
		narrow := slices.Clone(c.Shape)
		if known := components[i].Shape; len(known) == len(narrow) {
			for axis := range narrow {
				narrow[axis] = max(narrow[axis], known[axis])
			}
		}
		components[i].Shape = narrow
	}
	return components
}

// sameLeaves reports whether the components have the same names and dtypes.
func sameLeaves(a, b []wire.Component) bool {
	return slices.EqualFunc(a, b, func(a, b wire.Component) bool { return a.Name == b.Name && a.DType == b.DType })
}

func sameComponents(a, b wire.Spec) bool {
	sameShape := func(a, b wire.Component) bool { return slices.Equal(a.Shape, b.Shape) }
	return sameLeaves(a.Components, b.Components) && slices.EqualFunc(a.Components, b.Components, sameShape)
}
