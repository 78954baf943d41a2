//go:build cgo

package federated

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffarray"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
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
	if message.Child(id, child).Size() > tffwire.MaxEncoding {
		e.fail(tffwire.ErrTooLarge)
	}
	return message
}

func (e *encoder) elements(elements []Element, depth int, encode func(Value, int) *tfproto.Message) *tfproto.Message {
	message := tfproto.New()
	for _, element := range elements {
		e.add(message, tffwire.StructElement, tfproto.New().Text(tffwire.ElementName, element.Name).Child(tffwire.ElementValue, encode(element.Value, depth+1)))
	}
	return message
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
		return e.add(message, tffwire.ValueSequence, tfproto.New().Bytes(tffwire.SequenceGraph, graph).Child(tffwire.SequenceElementType, e.hint(value.element, depth+1)))
	case Placed:
		e.fail(value.check())
		body := tfproto.New().Child(tffwire.FederatedType, e.placedType(PlacedType{value.MemberType, value.Placement, value.AllEqual}, depth))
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
	declare := func(t Type) *tfproto.Message { return message.Child(tffwire.ComputationType, e.hint(t, depth+1)) }
	switch value := value.(type) {
	case Tensor:
		return declare(value.tensorType()).Child(tffwire.ComputationLiteral, tffwire.Wrap(e.array(value, true)))
	case Struct:
		return message.Child(tffwire.ComputationStruct, e.elements(value, depth, e.computation))
	case *TensorFlow:
		if value == nil {
			e.fail(errNilFunction)
			return message
		}
		return declare(value.Type).Child(tffwire.ComputationTensorFlow, e.tensorFlow(value, depth+1))
	case Lambda:
		return declare(value.Type).Child(tffwire.ComputationLambda, body.Text(tffwire.LambdaParameter, value.Parameter).Child(tffwire.LambdaResult, part(value.Result)))
	case Block:
		return message.Child(tffwire.ComputationBlock, e.elements(value.Locals, depth, e.computation).Child(tffwire.BlockResult, part(value.Result)))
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
		return message.Child(tffwire.ComputationSelection, body.Child(tffwire.SelectionSource, part(value.Source)).Number(tffwire.SelectionIndex, encodeIndex(value.Index)))
	case Data:
		if body.Text(tffwire.DataURI, value.URI); value.Content != nil {
			body.Bytes(tffwire.DataContent, value.Content)
		}
		return declare(value.Type).Child(tffwire.ComputationData, body)
	}
	e.fail(invalid("a serialized computation cannot hold %s", describe(value)))
	return message
}

// encodeIndex keeps an index that no struct has from wrapping round to one that it does.
func encodeIndex(index int) uint64 { return uint64(min(max(index, -1), tffwire.MaxEncoding)) }

func (e *encoder) tensorFlow(f *TensorFlow, depth int) *tfproto.Message {
	message := tfproto.New().
		Child(tffwire.TensorFlowGraph, tfproto.New().Text(tffwire.AnyTypeURL, "type.googleapis.com/tensorflow.GraphDef").Bytes(tffwire.AnyValue, f.Graph)).
		Text(tffwire.TensorFlowInitOp, f.InitOp).Text(tffwire.TensorFlowToken, f.SessionToken).Child(tffwire.TensorFlowResult, e.binding(f.Result, depth))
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
	case b.name() != "":
		return message.Child(tffwire.BindingSequence, body.Text(tffwire.BindingVariant, b.Dataset).Text(tffwire.BindingGraph, b.DatasetGraph))
	}
	for _, element := range b.Elements {
		body.Child(tffwire.OnlyField, e.binding(element, depth+1))
	}
	return message.Child(tffwire.BindingStruct, body)
}

func (e *encoder) hint(t Type, depth int) *tfproto.Message {
	if t == nil || e.reply || !e.enter(depth) {
		return nil
	}
	message, body := tfproto.New(), tfproto.New()
	switch t := t.(type) {
	case TensorType:
		tffarray.EncodeSizes(body.Number(tffwire.TensorDType, uint64(t.DType)), tffwire.TensorSize, t.Shape)
		message.Child(tffwire.TypeTensor, body.Number(tffwire.TensorUnknownRank, protowire.EncodeBool(t.UnknownRank)))
	case StructType:
		for _, field := range t {
			body.Child(tffwire.StructElement, tfproto.New().Text(tffwire.ElementName, field.Name).Child(tffwire.ElementValue, e.hint(field.Type, depth+1)))
		}
		message.Child(tffwire.TypeStruct, body)
	case SequenceType:
		message.Child(tffwire.TypeSequence, tffwire.Wrap(e.hint(t.Element, depth+1)))
	case FunctionType:
		message.Child(tffwire.TypeFunction, body.Child(tffwire.FunctionParameter, e.hint(t.Parameter, depth+1)).Child(tffwire.FunctionResult, e.hint(t.Result, depth+1)))
	case PlacedType:
		message.Child(tffwire.TypeFederated, e.placedType(t, depth))
	}
	return message
}

func (e *encoder) placedType(t PlacedType, depth int) *tfproto.Message {
	return tfproto.New().Child(tffwire.PlacedPlacement, tfproto.New().Child(tffwire.PlacementValue, tffwire.WrapText(string(t.Placement)))).
		Number(tffwire.PlacedAllEqual, protowire.EncodeBool(t.AllEqual)).Child(tffwire.PlacedMember, e.hint(t.Member, depth+1))
}
