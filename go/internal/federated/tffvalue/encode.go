package tffvalue

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffarray"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// An encoder writes messages. What it returns is valid only if its err is then nil.
type encoder struct {
	traversal
	// omitTypes is set by EncodeReply.
	omitTypes bool
}

// Encode writes a tensorflow_federated.v0.Value, which shares the memory of large tensors and graphs. It fails if
// the value is invalid, exceeds CheckLimits, or does not fit in a message.
func Encode(value Value) (*tfproto.Message, error) { return new(encoder).outermost(value) }

// EncodeReply is Encode for a worker's reply. It leaves out the declared types, which the client already knows.
func EncodeReply(value Value) (*tfproto.Message, error) {
	return (&encoder{omitTypes: true}).outermost(value)
}

func (e *encoder) outermost(value Value) (*tfproto.Message, error) {
	message := e.value(value, 0)
	return message, e.err
}

// add puts a child in a message, and fails the walk if that makes the message too large.
func (e *encoder) add(message *tfproto.Message, id protowire.Number, child *tfproto.Message) *tfproto.Message {
	if message.Child(id, child).Size() > tffwire.MaxEncoding {
		e.fail(tffwire.ErrTooLarge)
	}
	return message
}

type encodeFunc func(value Value, depth int) *tfproto.Message

func (e *encoder) elements(elements []Element, depth int, encode encodeFunc) *tfproto.Message {
	message := tfproto.New()
	for _, element := range elements {
		e.add(message, tffwire.StructElement, namedElement(element.Name, encode(element.Value, depth+1)))
	}
	return message
}

func namedElement(name string, content *tfproto.Message) *tfproto.Message {
	return tfproto.New().Text(tffwire.ElementName, name).Child(tffwire.ElementValue, content)
}

func (e *encoder) array(tensor Tensor, literal bool) *tfproto.Message {
	array, err := tffarray.Encode(tensor.Tensor, literal)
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
		return e.add(message, tffwire.ValueArray, e.array(value, false))
	case Struct:
		return e.add(message, tffwire.ValueStruct, e.elements(value, depth, e.value))
	case Sequence:
		graph, err := value.graph()
		e.fail(err)
		element := e.optionalType(value.parts.Element, depth+1)
		body := tfproto.New().Bytes(tffwire.SequenceGraph, graph).Child(tffwire.SequenceElementType, element)
		return e.add(message, tffwire.ValueSequence, body)
	case Placed:
		e.fail(CheckPlaced(value))
		t := PlacedType{value.MemberType, value.Placement, value.AllEqual}
		body := tfproto.New().Child(tffwire.FederatedType, e.placedType(t, depth))
		for _, member := range value.Members {
			e.add(body, tffwire.FederatedMember, e.value(member, depth+1))
		}
		return e.add(message, tffwire.ValueFederated, body)
	}
	return e.add(message, tffwire.ValueComputation, e.computation(value, depth))
}

func (e *encoder) computation(value Value, depth int) *tfproto.Message {
	message, body := tfproto.New(), tfproto.New()
	if !e.enter(depth) {
		return message
	}
	part := func(value Value) *tfproto.Message { return e.computation(value, depth+1) }
	declare := func(t Type) *tfproto.Message {
		return message.Child(tffwire.ComputationType, e.optionalType(t, depth+1))
	}
	switch value := value.(type) {
	case Tensor:
		return declare(value.tensorType()).Child(tffwire.ComputationLiteral, tffwire.Wrap(e.array(value, true)))
	case Struct:
		return message.Child(tffwire.ComputationStruct, e.elements(value, depth, e.computation))
	case *TensorFlow:
		if value == nil {
			e.fail(ErrNilFunction)
			return message
		}
		return declare(value.Type).Child(tffwire.ComputationTensorFlow, e.tensorFlow(value, depth+1))
	case Lambda:
		declare(value.Type)
		body.Text(tffwire.LambdaParameter, value.Parameter).Child(tffwire.LambdaResult, part(value.Result))
		return message.Child(tffwire.ComputationLambda, body)
	case Block:
		locals := e.elements(value.Locals, depth, e.computation)
		return message.Child(tffwire.ComputationBlock, locals.Child(tffwire.BlockResult, part(value.Result)))
	case Reference:
		return message.Child(tffwire.ComputationReference, tffwire.WrapText(string(value)))
	case Intrinsic:
		return message.Child(tffwire.ComputationIntrinsic, tffwire.WrapText(string(value)))
	case Call:
		if body.Child(tffwire.CallFunction, part(value.Function)); value.Argument != nil {
			body.Child(tffwire.CallArgument, part(value.Argument))
		}
		return message.Child(tffwire.ComputationCall, body)
	case Selection:
		body.Child(tffwire.SelectionSource, part(value.Source)).Number(tffwire.SelectionIndex, EncodeIndex(value.Index))
		return message.Child(tffwire.ComputationSelection, body)
	case Data:
		if body.Text(tffwire.DataURI, value.URI); value.Content != nil {
			body.Bytes(tffwire.DataContent, value.Content)
		}
		return declare(value.Type).Child(tffwire.ComputationData, body)
	}
	e.fail(invalid("a serialized computation cannot hold %s", Describe(value)))
	return message
}

// EncodeIndex returns a selection's index for a field of 32 bits. It clamps the index, so that one that is out of
// range cannot wrap around to a valid one.
func EncodeIndex(index int) uint64 { return uint64(min(max(index, -1), tffwire.MaxEncoding)) }

func (e *encoder) tensorFlow(f *TensorFlow, depth int) *tfproto.Message {
	graph := tfproto.New().
		Text(tffwire.AnyTypeURL, "type.googleapis.com/tensorflow.GraphDef").
		Bytes(tffwire.AnyValue, f.Graph)
	message := tfproto.New().
		Child(tffwire.TensorFlowGraph, graph).
		Text(tffwire.TensorFlowInitOp, f.InitOp).
		Text(tffwire.TensorFlowToken, f.SessionToken).
		Child(tffwire.TensorFlowResult, e.binding(f.Result, depth))
	if f.Parameter != nil {
		message.Child(tffwire.TensorFlowParameter, e.binding(*f.Parameter, depth))
	}
	return message
}

func (e *encoder) binding(b Binding, depth int) *tfproto.Message {
	message, body := tfproto.New(), tfproto.New()
	switch {
	case !e.enter(depth):
		return message
	case b.Tensor != "":
		return message.Child(tffwire.BindingTensor, tffwire.WrapText(b.Tensor))
	case BoundName(b) != "":
		body.Text(tffwire.BindingVariant, b.Dataset).Text(tffwire.BindingGraph, b.DatasetGraph)
		return message.Child(tffwire.BindingSequence, body)
	}
	for _, element := range b.Elements {
		body.Child(tffwire.OnlyField, e.binding(element, depth+1))
	}
	return message.Child(tffwire.BindingStruct, body)
}

func (e *encoder) optionalType(t Type, depth int) *tfproto.Message {
	if t == nil || e.omitTypes || !e.enter(depth) {
		return nil
	}
	message, body := tfproto.New(), tfproto.New()
	switch t := t.(type) {
	case TensorType:
		tffarray.EncodeSizes(body.Number(tffwire.TensorDType, uint64(t.DType)), tffwire.TensorSize, t.Shape)
		message.Child(tffwire.TypeTensor, body.Number(tffwire.TensorUnknownRank, protowire.EncodeBool(t.UnknownRank)))
	case StructType:
		for _, field := range t {
			body.Child(tffwire.StructElement, namedElement(field.Name, e.optionalType(field.Type, depth+1)))
		}
		message.Child(tffwire.TypeStruct, body)
	case SequenceType:
		message.Child(tffwire.TypeSequence, tffwire.Wrap(e.optionalType(t.Element, depth+1)))
	case FunctionType:
		body.Child(tffwire.FunctionParameter, e.optionalType(t.Parameter, depth+1))
		body.Child(tffwire.FunctionResult, e.optionalType(t.Result, depth+1))
		message.Child(tffwire.TypeFunction, body)
	case PlacedType:
		message.Child(tffwire.TypeFederated, e.placedType(t, depth))
	}
	return message
}

func (e *encoder) placedType(t PlacedType, depth int) *tfproto.Message {
	placement := tfproto.New().Child(tffwire.PlacementValue, tffwire.WrapText(string(t.Placement)))
	return tfproto.New().
		Child(tffwire.PlacedPlacement, placement).
		Number(tffwire.PlacedAllEqual, protowire.EncodeBool(t.AllEqual)).
		Child(tffwire.PlacedMember, e.optionalType(t.Member, depth+1))
}
