package tffarray

import (
	"cmp"
	"reflect"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// New converts a plasma.Tensor, a scalar or nested slices to a tensor of that dtype. A dtype of 0 keeps the value's
// own, which for int is int32. A plasma.Tensor that needs no cast is not copied. New fails for a dtype that TFF
// lacks, for rows of unequal length, and for a cast that would change a number by more than
// rounding it to a floating-point dtype.
func New(value any, dtype plasma.DType) (plasma.Tensor, error) {
	if text, ok := value.([]byte); ok && dtype == plasma.String {
		value = string(text)
	}
	tensor, ok := value.(plasma.Tensor)
	if !ok {
		tensor, ok = copyRows(reflect.ValueOf(value))
	}
	if !ok {
		return cast(value, shapeOfGo(value), cmp.Or(dtype, plasma.Int32))
	}
	_, err := infoOf(tensor.DType())
	if err == nil && dtype != 0 && dtype != tensor.DType() {
		return cast(ToGo(tensor), tensor.Shape(), dtype)
	}
	return tensor, err
}

func isList(v reflect.Value) bool { return v.Kind() == reflect.Slice || v.Kind() == reflect.Array }

func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		return v.Elem()
	}
	return v
}

// shapeOfGo returns the shape of nested slices, which may be inside interfaces. It takes each size from the first
// row.
func shapeOfGo(value any) (shape []int64) {
	for v := reflect.ValueOf(value); isList(v) && len(shape) <= tffwire.MaxNesting; v = concrete(v) {
		if shape = append(shape, int64(v.Len())); v.Len() > 0 {
			v = v.Index(0)
		} else {
			v = reflect.Zero(v.Type().Elem())
		}
	}
	return shape
}

func eachScalar(v reflect.Value, shape []int64, visit func(reflect.Value) error) error {
	if v = concrete(v); len(shape) == 0 {
		return visit(v)
	}
	if !isList(v) || int64(v.Len()) != shape[0] {
		return invalid("its rows are not equally long")
	}
	for i := range v.Len() {
		if err := eachScalar(v.Index(i), shape[1:], visit); err != nil {
			return err
		}
	}
	return nil
}

// cast converts a scalar or nested slices one element at a time, and fails if the dtype cannot hold one of them.
func cast(value any, shape []int64, dtype plasma.DType) (tensor plasma.Tensor, err error) {
	info, err := infoOf(dtype)
	if err != nil {
		return tensor, err
	}
	var content []byte
	var texts []string
	err = eachScalar(reflect.ValueOf(value), shape, func(v reflect.Value) error {
		switch n, isNumber := numberOf(v); {
		case info.kind == stringKind && v.Kind() == reflect.String:
			texts = append(texts, v.String())
		case info.kind == boolKind && v.Kind() == reflect.Bool:
			if content = append(content, 0); v.Bool() {
				content[len(content)-1] = 1
			}
		case info.kind == stringKind || info.kind == boolKind || !isNumber:
			return invalid("a %v cannot be cast to %v", v.Kind(), dtype)
		default:
			var fits bool
			if content, fits = n.appendTo(content, dtype, info); !fits {
				return invalid("a cast to %v would change %v", dtype, v)
			}
		}
		return nil
	})
	switch {
	case err != nil:
	case dtype == plasma.String:
		tensor, err = plasma.NewStringTensor(texts, shape...)
	default:
		tensor, err = plasma.TensorFromBytes(dtype, content, shape...)
	}
	return tensor, err
}
