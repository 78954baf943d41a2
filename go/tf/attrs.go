package tf

// #include "shim.h"
import "C"

import (
	"reflect"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// attrTypes gives the Go type of each kind of attribute.
var attrTypes = map[C.TF_AttrType]reflect.Type{
	C.TF_ATTR_STRING: reflect.TypeFor[string](),
	C.TF_ATTR_INT:    reflect.TypeFor[int64](),
	C.TF_ATTR_FLOAT:  reflect.TypeFor[float32](),
	C.TF_ATTR_BOOL:   reflect.TypeFor[bool](),
	C.TF_ATTR_TYPE:   reflect.TypeFor[DataType](),
	C.TF_ATTR_SHAPE:  reflect.TypeFor[Shape](),
	C.TF_ATTR_TENSOR: reflect.TypeFor[*Tensor](),
}

// An encodedAttr is a serialized tensorflow.AttrValue, and its name.
type encodedAttr struct {
	name  *C.char
	value []byte
}

func (a encodedAttr) set(description *C.TF_OperationDescription, status *C.TF_Status) {
	value, size := cBytes(a.value)
	C.TF_SetAttrValueProto(description, a.name, value, size, status)
}

func encodeAttrs(attrs map[string]any, texts *cStrings) (encoded []encodedAttr, err error) {
	for name, value := range attrs {
		message, err := encodeAttr(value)
		if err != nil {
			return nil, CodeOf(err).Errorf("attribute %q: %w", name, err)
		}
		encoded = append(encoded, encodedAttr{texts.add("the attribute", name), message})
	}
	return encoded, nil
}

func encodeAttr(value any) ([]byte, error) {
	switch list := value.(type) {
	case []string, []int64, []float32, []bool, []DataType, []Shape, []*Tensor:
	case []*Func:
		return encodeFuncs(list)
	default:
		return encodeItem(value)
	}
	var joined []byte
	for _, item := range reflect.ValueOf(value).Seq2() {
		encoded, err := encodeItem(item.Interface())
		if err != nil {
			return nil, err
		}
		joined = append(joined, encoded...)
	}
	return tfproto.EncodeListAttr(joined), nil
}

func encodeFuncs(funcs []*Func) ([]byte, error) {
	var names []string
	for _, f := range funcs {
		if err := f.check(); err != nil {
			return nil, err
		}
		names = append(names, f.name)
	}
	return tfproto.EncodeFuncListAttr(names), nil
}

func encodeItem(value any) (encoded []byte, err error) {
	switch value := value.(type) {
	case string, int64, float32, bool:
		return tfproto.EncodeAttr(value), nil
	case DataType:
		if !value.valid() {
			return nil, invalid("%s is not a type", value)
		}
		return tfproto.EncodeAttr(tfproto.DataType(value)), nil
	case Shape:
		return tfproto.EncodeAttr(tfproto.Shape(value.dims)), value.check()
	case *Func:
		return tfproto.EncodeFuncAttr(value.Name()), value.check()
	case *Tensor:
		err = value.use(func() error {
			proto, err := readBuffer(func(proto *C.TF_Buffer, status *C.TF_Status) {
				C.tfgo_serialize(value.memory.c, proto, status)
			})
			encoded = tfproto.EncodeAttr(tfproto.Tensor(proto))
			return err
		})
		return encoded, err
	}
	return nil, invalid("a value of type %T is not a string, int64, float32, bool, DataType, *Tensor, *Func "+
		"or Shape, or a slice of one", value)
}

// Attr returns the value of the named attribute, as one of the types that OpSpec.Attrs takes. It fails
// with InvalidArgument if there is no such attribute, and with Unimplemented if it holds a function.
func (op *Operation) Attr(name string) (any, error) {
	var about C.TF_AttrMetadata
	err := op.query(name, func(name *C.char, status *C.TF_Status) {
		about = C.TF_OperationGetAttrMetadata(op.c, name, status)
	})
	if err != nil {
		return nil, err
	}
	itemType, ok := attrTypes[about._type]
	if !ok {
		return nil, Unimplemented.Errorf("attribute %q of operation %q holds a function", name, op.Name())
	}
	var items []any
	if about._type == C.TF_ATTR_TENSOR {
		items, err = op.tensorItems(name, about)
	} else {
		items, err = op.plainItems(name)
	}
	if err != nil {
		return nil, err
	}
	if about.is_list == 0 {
		return items[0], nil
	}
	list := reflect.Zero(reflect.SliceOf(itemType))
	for _, item := range items {
		if reflect.TypeOf(item) == itemType { // An imported list can mix kinds.
			list = reflect.Append(list, reflect.ValueOf(item))
		}
	}
	return list.Interface(), nil
}

func (op *Operation) plainItems(name string) ([]any, error) {
	buffer := C.TF_NewBuffer()
	err := op.query(name, func(name *C.char, status *C.TF_Status) {
		C.TF_OperationGetAttrValueProto(op.c, name, buffer, status)
	})
	message := takeBuffer(buffer)
	if err != nil {
		return nil, err
	}
	items, err := tfproto.DecodeAttr(message)
	for i, item := range items {
		switch item := item.(type) {
		case tfproto.DataType:
			items[i] = DataType(item)
		case tfproto.Shape:
			items[i] = Shape{item}
		}
	}
	return items, err
}

func (op *Operation) tensorItems(name string, about C.TF_AttrMetadata) (items []any, err error) {
	tensors := make([]*C.TF_Tensor, max(about.list_size, 1))
	err = op.query(name, func(name *C.char, status *C.TF_Status) {
		if about.is_list == 0 {
			C.TF_OperationGetAttrTensor(op.c, name, unsafe.SliceData(tensors), status)
		} else {
			C.TF_OperationGetAttrTensorList(op.c, name, unsafe.SliceData(tensors), C.int(about.list_size), status)
		}
	})
	for _, c := range tensors {
		if c != nil {
			items = append(items, adopt(tensorMemory{c: c}))
		}
	}
	return items, err
}
