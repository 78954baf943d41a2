//go:build cgo

package federated

import (
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// Serialize converts as NewValue does, and returns a tensorflow_federated.v0.Value and its type.
func Serialize(value any, t Type) ([]byte, Type, error) {
	converted, err := NewValue(value, t)
	if err == nil && t == nil {
		t, err = TypeOf(converted)
	}
	if err != nil {
		return nil, nil, err
	}
	message, err := encodeValue(converted)
	if err != nil {
		return nil, nil, err
	}
	return message.Encode(), t, nil
}

// Deserialize reads a tensorflow_federated.v0.Value, which may then refer to data, and returns its
// narrowest type too. The hint may be nil. Otherwise the value must be of that type, which supplies
// the names and the types of elements and members that workers leave out.
func Deserialize(data []byte, hint Type) (Value, Type, error) {
	value, err := decodeValue(tfproto.Read(data))
	if err == nil {
		value, err = restore(value, hint)
	}
	if err != nil {
		return nil, nil, err
	}
	t, err := TypeOf(value)
	if err != nil && hint == nil {
		return nil, nil, err
	}
	if err != nil {
		t = hint
	}
	return value, t, nil
}

// ParseComputation reads a tensorflow_federated.v0.Computation, which may then refer to data.
func ParseComputation(data []byte) (Value, error) {
	message := tfproto.Read(data)
	d := decoder{}
	computation, declared := d.computation(message, 0), d.hint(message.Child(tffwire.ComputationType), 0)
	if err := d.finish(message); err != nil {
		return nil, err
	}
	signature, isFunction := declared.(FunctionType)
	if _, err := TypeOf(computation); err == nil || !isFunction {
		return computation, nil
	}
	// Such as a block that gives a function. Only a lambda has a place for its type.
	if signature.Parameter == nil {
		return Lambda{signature, "", Call{computation, nil}}, nil
	}
	return Lambda{signature, "argument", Call{computation, Reference("argument")}}, nil
}
