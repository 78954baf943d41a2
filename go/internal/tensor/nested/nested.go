// Package nested converts between a tensor's flat, row-major elements and Go's nested slices, such as [][]float32.
// It knows nothing of dtypes, or of where a tensor's memory lies.
package nested

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"unsafe"
)

// Describe returns the shape of a scalar or of nested slices and arrays, and the Go type of their elements. It
// takes each size from the first row. It stops after maxRank+1 dimensions, since a type may nest without end.
func Describe(value reflect.Value, maxRank int) (element reflect.Type, shape []int64) {
	for len(shape) <= maxRank && (value.Kind() == reflect.Slice || value.Kind() == reflect.Array) {
		shape = append(shape, int64(value.Len()))
		if value.Len() > 0 {
			value = value.Index(0)
		} else {
			value = reflect.Zero(value.Type().Elem())
		}
	}
	return value.Type(), shape
}

// EachRow calls visit with the address and length of each innermost row of value, in row-major order. A scalar is
// one row of one element. It fails when it meets a row whose length differs from the shape.
func EachRow(value reflect.Value, shape []int64, visit func(first unsafe.Pointer, count int)) error {
	if !value.CanAddr() && value.Kind() != reflect.Slice {
		addressable := reflect.New(value.Type()).Elem()
		addressable.Set(value)
		value = addressable
	}
	if len(shape) == 0 {
		visit(value.Addr().UnsafePointer(), 1)
		return nil
	}
	if int64(value.Len()) != shape[0] {
		return fmt.Errorf("mismatched slice lengths: %d and %d", shape[0], value.Len())
	}
	if len(shape) == 1 && shape[0] > 0 {
		visit(value.Index(0).Addr().UnsafePointer(), value.Len())
		return nil
	}
	for i := range value.Len() {
		if err := EachRow(value.Index(i), shape[1:], visit); err != nil {
			return err
		}
	}
	return nil
}

// Group turns a flat slice into a scalar or nested slices of that shape, which share its memory. It returns nil
// for an empty tensor that has more rows than memory could hold.
func Group(flat reflect.Value, shape []int64) any {
	if empty := slices.Index(shape, 0); empty > 0 && Count(shape[:empty]) > math.MaxInt32 {
		return nil
	}
	for axis, size := range slices.Backward(shape) {
		count, width := Count(shape[:axis]), int(size)
		rows := reflect.MakeSlice(reflect.SliceOf(flat.Type()), count, count)
		for i := range count {
			rows.Index(i).Set(flat.Slice3(i*width, (i+1)*width, (i+1)*width))
		}
		flat = rows
	}
	return flat.Index(0).Interface()
}

// Count returns the number of elements in a tensor of that shape.
func Count(shape []int64) int {
	count := 1
	for _, size := range shape {
		count *= int(size)
	}
	return count
}
