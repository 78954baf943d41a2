//go:build cgo

package tf

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

const maxRank = 254

// A Shape is what a graph knows of a tensor's dimensions. The zero value knows nothing, not even
// how many there are.
type Shape struct{ dims []int64 }

// ScalarShape returns the shape with no dimensions.
func ScalarShape() Shape { return MakeShape() }

// MakeShape returns a shape with these sizes, in which -1 means unknown.
func MakeShape(shape ...int64) Shape { return Shape{append([]int64{}, shape...)} }

// NumDimensions returns the rank, or -1 if it is unknown.
func (s Shape) NumDimensions() int {
	if s.dims == nil {
		return -1
	}
	return len(s.dims)
}

// Size returns the size of a dimension, or -1 if that is unknown or there is no such dimension.
func (s Shape) Size(dim int) int64 {
	if dim < 0 || dim >= len(s.dims) {
		return -1
	}
	return s.dims[dim]
}

// IsFullySpecified reports whether the rank and every size are known.
func (s Shape) IsFullySpecified() bool {
	return s.dims != nil && !slices.ContainsFunc(s.dims, func(size int64) bool { return size < 0 })
}

// IsCompatibleWith reports whether one tensor could have both shapes.
func (s Shape) IsCompatibleWith(other Shape) bool {
	return s.dims == nil || other.dims == nil ||
		slices.EqualFunc(s.dims, other.dims, func(a, b int64) bool { return a == b || a < 0 || b < 0 })
}

// ToSlice returns the sizes. It fails if the rank is unknown.
func (s Shape) ToSlice() ([]int64, error) {
	if s.dims == nil {
		return nil, invalid("a shape of unknown rank has no slice of sizes")
	}
	return slices.Clone(s.dims), nil
}

// String returns a text such as "[?, 3]", or "?" for an unknown rank.
func (s Shape) String() string {
	if s.dims == nil {
		return "?"
	}
	sizes := make([]string, len(s.dims))
	for i, size := range s.dims {
		if sizes[i] = strconv.FormatInt(size, 10); size == -1 {
			sizes[i] = "?"
		}
	}
	return "[" + strings.Join(sizes, ", ") + "]"
}

// check refuses the shapes on which TensorFlow would abort.
func (s Shape) check() error {
	if len(s.dims) > maxRank {
		return invalid("a shape's rank may be at most %d, not %d", maxRank, len(s.dims))
	}
	const maxElements = math.MaxInt64 / 32 // The size in bytes must fit too.
	elements := int64(1)
	for _, size := range s.dims {
		if size < -1 || size > maxElements/elements {
			return invalid("shape %v is negative or too large", s)
		}
		elements *= max(size, 1)
	}
	return nil
}

// checkDims is like check, for the shape of an actual tensor, in which every size must be known.
func checkDims(dims []int64) error {
	if slices.Contains(dims, -1) {
		return invalid("a tensor's shape %v cannot have an unknown size", dims)
	}
	return Shape{dims}.check()
}
