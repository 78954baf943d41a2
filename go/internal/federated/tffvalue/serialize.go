package tffvalue

import (
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// Serialize converts a value as NewValue does, and returns it as a tensorflow_federated.v0.Value, with its type.
func Serialize(value any, t Type) ([]byte, Type, error) {
	converted, err := NewValue(value, t)
	if err == nil && t == nil {
		t, err = TypeOf(converted)
	}
	if err != nil {
		return nil, nil, err
	}
	message, err := Encode(converted)
	if err != nil {
		return nil, nil, err
	}
	return message.Encode(), t, nil
}

// Deserialize reads a tensorflow_federated.v0.Value, checks it against the hint unless that is nil, and returns it
// with its narrowest type. The value may share data's memory.
func Deserialize(data []byte, hint Type) (Value, Type, error) {
	value, err := Decode(tfproto.Read(data))
	if err == nil {
		value, err = Restore(value, hint)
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

// ParseComputation reads a tensorflow_federated.v0.Computation. The result may share data's memory.
func ParseComputation(data []byte) (Value, error) {
	message := tfproto.Read(data)
	d := decoder{}
	computation, declared := d.computation(message, 0), d.optionalType(message.Child(tffwire.ComputationType), 0)
	if err := d.finish(message); err != nil {
		return nil, err
	}
	signature, isFunction := declared.(FunctionType)
	if _, err := TypeOf(computation); err == nil || !isFunction {
		return computation, nil
	}
	// The computation is a function that cannot carry its type, such as a block that returns one. A lambda can, so
	// the computation is wrapped in a lambda that calls it.
	if signature.Parameter == nil {
		return Lambda{signature, "", Call{computation, nil}}, nil
	}
	return Lambda{signature, "argument", Call{computation, Reference("argument")}}, nil
}
