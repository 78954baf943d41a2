//go:build cgo

package federated

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/tfproto"
)

// An encoder's results refer to the value's large tensors and graphs.
type encoder struct {
	traversal
	// A reply leaves out the types of elements and members, which the caller knows better.
	reply bool
}

func encodeValue(value Value) (*tfproto.Message, error) { return new(encoder).whole(value) }

func (e *encoder) whole(value Value) (*tfproto.Message, error) {
	message := e.value(value, 0)
	return message, e.err
}

// add ends the walk once the message is too large.
func (e *encoder) add(message *tfproto.Message, id protowire.Number, child *tfproto.Message) *tfproto.Message {
	if message.Child(id, child).Size() > maxEncoding {
		e.fail(errTooLarge)
	}
	return message
}

func (e *encoder) elements(elements []Element, depth int, encode func(Value, int) *tfproto.Message) *tfproto.Message {
	message := tfproto.New()
	for _, element := range elements {
		e.add(message, structElement, tfproto.New().Text(elementName, element.Name).Child(elementValue, encode(element.Value, depth+1)))
	}
	return message
}

func (e *encoder) array(tensor Tensor, literal bool) *tfproto.Message {
	array, err := encodeArray(tensor, literal)
	e.fail(err)
	return array
}

func (e *encoder) value(value Value, depth int) *tfproto.Message {
	message := tfproto.New()
	if !e.enter(depth) {
		return message
	}
	switch value := value.(type) {
	case Tensor:
		return e.add(message, valueArray, e.array(value, false))
	case Struct:
		return e.add(message, valueStruct, e.elements(value, depth, e.value))
	case Sequence:
		graph, err := value.graph()
		e.fail(err)
		return e.add(message, valueSequence, tfproto.New().Bytes(sequenceGraph, graph).Child(sequenceElementType, e.hint(value.element, depth+1)))
	case Placed:
		e.fail(value.check())
		body := tfproto.New().Child(federatedType, e.placedType(PlacedType{value.MemberType, value.Placement, value.AllEqual}, depth))
		for _, member := range value.Members {
			e.add(body, federatedMember, e.value(member, depth+1))
		}
		return e.add(message, valueFederated, body)
	}
	return e.add(message, valueComputation, e.computation(value, depth))
}

func (e *encoder) computation(value Value, depth int) *tfproto.Message {
	message, body := tfproto.New(), tfproto.New()
	if !e.enter(depth) {
		return message
	}
	part := func(value Value) *tfproto.Message { return e.computation(value, depth+1) }
	declare := func(t Type) *tfproto.Message { return message.Child(computationType, e.hint(t, depth+1)) }
	switch value := value.(type) {
	case Tensor:
		return declare(value.tensorType()).Child(computationLiteral, wrap(e.array(value, true)))
	case Struct:
		return message.Child(computationStruct, e.elements(value, depth, e.computation))
	case *TensorFlow:
		return declare(value.Type).Child(computationTensorFlow, e.tensorFlow(value, depth+1))
	case Lambda:
		return declare(value.Type).Child(computationLambda, body.Text(lambdaParameter, value.Parameter).Child(lambdaResult, part(value.Result)))
	case Block:
		return message.Child(computationBlock, e.elements(value.Locals, depth, e.computation).Child(blockResult, part(value.Result)))
	case Reference:
		return message.Child(computationReference, wrapText(string(value)))
	case Intrinsic:
		return message.Child(computationIntrinsic, wrapText(string(value)))
	case Call:
		if body.Child(callFunction, part(value.Function)); value.Argument != nil {
			body.Child(callArgument, part(value.Argument))
		}
		return message.Child(computationCall, body)
	case Selection:
		return message.Child(computationSelection, body.Child(selectionSource, part(value.Source)).Number(selectionIndex, encodeIndex(value.Index)))
	case Data:
		if body.Text(dataURI, value.URI); value.Content != nil {
			body.Bytes(dataContent, value.Content)
		}
		return declare(value.Type).Child(computationData, body)
	}
	e.fail(invalid("a serialized computation cannot hold %s", describe(value)))
	return message
}

// encodeIndex keeps an index that no struct has from wrapping round to one that it does.
func encodeIndex(index int) uint64 { return uint64(min(max(index, -1), maxEncoding)) }

func (e *encoder) tensorFlow(f *TensorFlow, depth int) *tfproto.Message {
	message := tfproto.New().
		Child(tensorFlowGraph, tfproto.New().Text(anyTypeURL, "type.googleapis.com/tensorflow.GraphDef").Bytes(anyValue, f.Graph)).
		Text(tensorFlowInitOp, f.InitOp).Text(tensorFlowToken, f.SessionToken).Child(tensorFlowResult, e.binding(f.Result, depth))
	if f.Parameter != nil {
		message.Child(tensorFlowParameter, e.binding(*f.Parameter, depth))
	}
	return message
}

func (e *encoder) binding(b Binding, depth int) *tfproto.Message {
	message, body := tfproto.New(), tfproto.New()
	switch {
	case !e.enter(depth):
		return message
	case b.Tensor != "":
		return message.Child(bindingTensor, wrapText(b.Tensor))
	case b.name() != "":
		return message.Child(bindingSequence, body.Text(bindingVariant, b.Dataset).Text(bindingGraph, b.DatasetGraph))
	}
	for _, element := range b.Elements {
		body.Child(onlyField, e.binding(element, depth+1))
	}
	return message.Child(bindingStruct, body)
}

func (e *encoder) hint(t Type, depth int) *tfproto.Message {
	if t == nil || e.reply || !e.enter(depth) {
		return nil
	}
	message, body := tfproto.New(), tfproto.New()
	switch t := t.(type) {
	case TensorType:
		encodeSizes(body.Number(tensorDType, uint64(t.DType)), tensorSize, t.Shape)
		message.Child(typeTensor, body.Number(tensorUnknownRank, protowire.EncodeBool(t.UnknownRank)))
	case StructType:
		for _, field := range t {
			body.Child(structElement, tfproto.New().Text(elementName, field.Name).Child(elementValue, e.hint(field.Type, depth+1)))
		}
		message.Child(typeStruct, body)
	case SequenceType:
		message.Child(typeSequence, wrap(e.hint(t.Element, depth+1)))
	case FunctionType:
		message.Child(typeFunction, body.Child(functionParameter, e.hint(t.Parameter, depth+1)).Child(functionResult, e.hint(t.Result, depth+1)))
	case PlacedType:
		message.Child(typeFederated, e.placedType(t, depth))
	}
	return message
}

func (e *encoder) placedType(t PlacedType, depth int) *tfproto.Message {
	return tfproto.New().Child(placedPlacement, tfproto.New().Child(placementValue, wrapText(string(t.Placement)))).
		Number(placedAllEqual, protowire.EncodeBool(t.AllEqual)).Child(placedMember, e.hint(t.Member, depth+1))
}
