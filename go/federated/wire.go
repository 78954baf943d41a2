//go:build cgo

package federated

import "github.com/tfplasma/tfplasma/go/internal/tfproto"

// The fields of package tensorflow_federated.v0's messages, each after its message's name.
const (
	valueComputation, valueStruct, valueSequence, valueFederated, valueArray = 2, 3, 4, 5, 6

	sequenceElementType, sequenceGraph = 2, 3
	federatedType, federatedMember     = 1, 2

	// Those of structs of values, types and computations, and of a block's locals.
	structElement, elementName, elementValue = 1, 1, 2

	arrayDType, arrayShape, arrayContent = 1, 2, 18
	shapeSize, shapeUnknownRank          = 1, 2

	typeFunction, typeStruct, typeSequence, typeTensor, typeFederated = 1, 2, 3, 4, 7
	functionParameter, functionResult                                 = 1, 2
	tensorDType, tensorSize, tensorUnknownRank                        = 1, 2, 3
	placedPlacement, placedAllEqual, placedMember                     = 1, 2, 3
	placementValue                                                    = 2

	computationType, computationTensorFlow, computationIntrinsic, computationLambda = 1, 2, 3, 4
	computationBlock, computationReference, computationCall, computationStruct      = 5, 6, 7, 8
	computationSelection, computationData, computationPlacement, computationXLA     = 9, 10, 11, 12
	computationLiteral                                                              = 14

	lambdaParameter, lambdaResult   = 1, 2
	blockResult                     = 2
	callFunction, callArgument      = 1, 2
	selectionSource, selectionIndex = 1, 3
	dataURI, dataContent            = 1, 3

	tensorFlowGraph, tensorFlowParameter, tensorFlowResult, tensorFlowInitOp, tensorFlowToken = 1, 2, 3, 4, 6
	bindingStruct, bindingTensor, bindingSequence                                             = 1, 2, 3
	bindingVariant, bindingGraph                                                              = 2, 3

	anyTypeURL, anyValue = 1, 2

	// That of any message with just one.
	onlyField = 1
)

func wrap(child *tfproto.Message) *tfproto.Message { return tfproto.New().Child(onlyField, child) }
func wrapText(text string) *tfproto.Message        { return tfproto.New().Text(onlyField, text) }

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
	computation, declared := d.computation(message, 0), d.hint(message.Child(computationType), 0)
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
