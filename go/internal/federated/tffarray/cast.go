//go:build cgo

package tffarray

import (
	"bytes"
	"cmp"
	"reflect"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// New converts a plasma.Tensor, a *tf.Tensor, a scalar or nested slices to dtype, or if that is 0 to
// the value's own.
func New(value any, dtype plasma.DType) (tensor plasma.Tensor, err error) {
	switch value := value.(type) {
	case plasma.Tensor:
		tensor = value
	case *tf.Tensor:
		tensor, err = copyBorrowed(value)
	default:
		return tensorOfGo(value, dtype)
	}
	if err == nil {
		_, err = infoOf(tensor.DType())
	}
	if err == nil && dtype != 0 && dtype != tensor.DType() {
		return cast(ToGo(tensor), tensor.Shape(), dtype)
	}
	return tensor, err
}

// ToGo copies a tensor into a scalar or nested slices. It returns nil for one that is not valid.
func ToGo(tensor plasma.Tensor) any {
	converted, err := tf.FromPlasma(tensor)
	if err != nil {
		return nil
	}
	defer converted.Close()
	return converted.Value()
}

// copyBorrowed takes no view, which would keep the collector from freeing the caller's tensor.
func copyBorrowed(source *tf.Tensor) (tensor plasma.Tensor, err error) {
	if source.DataType() == tf.String {
		return source.ToPlasma()
	}
	var content bytes.Buffer
	if _, err = source.WriteContentsTo(&content); err == nil {
		tensor, err = plasma.TensorFromBytes(plasma.DType(source.DataType()), content.Bytes(), source.Shape()...)
	}
	return tensor, err
}

func tensorOfGo(value any, dtype plasma.DType) (plasma.Tensor, error) {
	if text, ok := value.([]byte); ok && dtype == plasma.String {
		value = string(text)
	}
	if direct, err := tf.NewTensor(value); err == nil {
		defer direct.Close()
		return New(direct, dtype)
	}
	return cast(value, shapeOfGo(value), cmp.Or(dtype, plasma.Int32))
}

func isList(v reflect.Value) bool { return v.Kind() == reflect.Slice || v.Kind() == reflect.Array }

func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		return v.Elem()
	}
	return v
}

// shapeOfGo takes each size from the first row.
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
			var exact bool
			if content, exact = n.appendTo(content, dtype, info); !exact {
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
