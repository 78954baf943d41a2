package tffvalue

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffarray"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// A traversal keeps a walk over a value within CheckLimits, and remembers the walk's first error.
type traversal struct {
	parts int
	err   error
}

func (t *traversal) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// enter counts one more part at this depth, and reports whether the walk may go on into it.
func (t *traversal) enter(depth int) bool {
	t.parts++
	t.fail(CheckLimits(depth, t.parts))
	return t.err == nil
}

// A decoder reads messages. What it returns is valid only if finish then succeeds.
type decoder struct {
	traversal
	// unaligned is set by DecodeUnaligned.
	unaligned bool
}

func (d *decoder) finish(message tfproto.View) error {
	if err := message.Err(); err != nil {
		return invalid("%w", err)
	}
	return d.err
}

// Decode reads a tensorflow_federated.v0.Value. The result may share the message's memory. Decode fails if the
// message is malformed, exceeds CheckLimits, or has a kind of value that is not supported.
func Decode(message tfproto.View) (Value, error) { return new(decoder).outermost(message) }

// DecodeUnaligned is Decode for a caller that will copy the tensors anyway. It saves a copy by leaving each tensor
// in the message, even if plasma.Values could not view it there.
func DecodeUnaligned(message tfproto.View) (Value, error) {
	return (&decoder{unaligned: true}).outermost(message)
}

func (d *decoder) outermost(message tfproto.View) (Value, error) {
	value := d.value(message, 0)
	if err := d.finish(message); err != nil {
		return nil, err
	}
	return value, nil
}

// decodeEach decodes a repeated field.
func decodeEach[T any](d *decoder, message tfproto.View, id protowire.Number, decode func(tfproto.View) T) []T {
	all := []T{}
	for child := range message.Children(id) {
		if d.err != nil {
			break
		}
		all = append(all, decode(child))
	}
	return all
}

func (d *decoder) elements(message tfproto.View, depth int, decode func(tfproto.View, int) Value) Struct {
	return decodeEach(d, message, tffwire.StructElement, func(element tfproto.View) Element {
		return Element{element.Text(tffwire.ElementName), decode(element.Child(tffwire.ElementValue), depth+1)}
	})
}

func (d *decoder) value(message tfproto.View, depth int) Value {
	if !d.enter(depth) {
		return nil
	}
	kind, body := message.OneOf(tffwire.ValueArray, tffwire.ValueComputation, tffwire.ValueStruct,
		tffwire.ValueSequence, tffwire.ValueFederated)
	switch kind {
	case tffwire.ValueArray:
		return d.tensor(body)
	case tffwire.ValueComputation:
		return d.computation(body, depth)
	case tffwire.ValueStruct:
		return d.elements(body, depth, d.value)
	case tffwire.ValueSequence:
		if !body.Has(tffwire.SequenceGraph) {
			d.fail(invalid("a sequence must have a serialized_graph_def, as those of TFF 0.87.0 do"))
		}
		element := d.optionalType(body.Child(tffwire.SequenceElementType), depth+1)
		return Dataset(element, body.Child(tffwire.SequenceGraph).Data)
	case tffwire.ValueFederated:
		t := body.Child(tffwire.FederatedType)
		placed := Placed{
			Placement:  placementOf(t),
			AllEqual:   t.Number(tffwire.PlacedAllEqual) != 0,
			MemberType: d.optionalType(t.Child(tffwire.PlacedMember), depth+1),
		}
		placed.Members = decodeEach(d, body, tffwire.FederatedMember, func(member tfproto.View) Value {
			return d.value(member, depth+1)
		})
		d.fail(CheckPlaced(placed))
		return placed
	}
	d.fail(tfcode.Unimplemented.Errorf("the value is empty, or in a form that TFF 0.87.0 does not have"))
	return nil
}

func placementOf(placedType tfproto.View) Placement {
	return Placement(placedType.Child(tffwire.PlacedPlacement).Child(tffwire.PlacementValue).Text(tffwire.OnlyField))
}

func (d *decoder) tensor(array tfproto.View) Tensor {
	tensor, err := tffarray.Decode(array)
	if d.fail(err); err == nil && !d.unaligned {
		tensor = tffarray.Aligned(tensor)
	}
	return Tensor{Tensor: tensor}
}

func (d *decoder) computation(message tfproto.View, depth int) Value {
	if !d.enter(depth) {
		return nil
	}
	kind, body := message.OneOf(
		tffwire.ComputationTensorFlow, tffwire.ComputationIntrinsic, tffwire.ComputationLambda,
		tffwire.ComputationBlock, tffwire.ComputationReference, tffwire.ComputationCall,
		tffwire.ComputationStruct, tffwire.ComputationSelection,
		tffwire.ComputationData, tffwire.ComputationPlacement, tffwire.ComputationXLA, tffwire.ComputationLiteral)
	declared := func() Type { return d.optionalType(message.Child(tffwire.ComputationType), depth+1) }
	part := func(id protowire.Number) Value { return d.computation(body.Child(id), depth+1) }
	switch kind {
	case tffwire.ComputationTensorFlow:
		return d.tensorFlow(body, declared(), depth+1)
	case tffwire.ComputationIntrinsic:
		return Intrinsic(body.Text(tffwire.OnlyField))
	case tffwire.ComputationLambda:
		return Lambda{declared(), body.Text(tffwire.LambdaParameter), part(tffwire.LambdaResult)}
	case tffwire.ComputationBlock:
		return Block{d.elements(body, depth, d.computation), part(tffwire.BlockResult)}
	case tffwire.ComputationReference:
		return Reference(body.Text(tffwire.OnlyField))
	case tffwire.ComputationCall:
		call := Call{Function: part(tffwire.CallFunction)}
		if len(body.Child(tffwire.CallArgument).Data) > 0 {
			call.Argument = part(tffwire.CallArgument)
		}
		return call
	case tffwire.ComputationStruct:
		return d.elements(body, depth, d.computation)
	case tffwire.ComputationSelection:
		return Selection{part(tffwire.SelectionSource), int(int32(body.Number(tffwire.SelectionIndex)))}
	case tffwire.ComputationData:
		return Data{declared(), body.Text(tffwire.DataURI), body.Child(tffwire.DataContent).Data}
	case tffwire.ComputationLiteral:
		return d.tensor(body.Child(tffwire.OnlyField))
	case tffwire.ComputationXLA, tffwire.ComputationPlacement:
		d.fail(tfcode.Unimplemented.Errorf(
			"XLA computations, such as JAX's, and placements as values are not supported"))
	default:
		d.fail(invalid("a computation is empty"))
	}
	return nil
}

func (d *decoder) tensorFlow(message tfproto.View, declared Type, depth int) *TensorFlow {
	f := &TensorFlow{
		Type: declared, Graph: message.Child(tffwire.TensorFlowGraph).Child(tffwire.AnyValue).Data,
		InitOp: message.Text(tffwire.TensorFlowInitOp), SessionToken: message.Text(tffwire.TensorFlowToken),
		Result: d.binding(message.Child(tffwire.TensorFlowResult), depth),
	}
	if parameter := message.Child(tffwire.TensorFlowParameter); len(parameter.Data) > 0 {
		f.Parameter = new(d.binding(parameter, depth))
	}
	return f
}

func (d *decoder) binding(message tfproto.View, depth int) (b Binding) {
	if !d.enter(depth) {
		return b
	}
	switch kind, body := message.OneOf(tffwire.BindingStruct, tffwire.BindingTensor, tffwire.BindingSequence); kind {
	case tffwire.BindingStruct:
		element := func(child tfproto.View) Binding { return d.binding(child, depth+1) }
		return Binding{Elements: decodeEach(d, body, tffwire.OnlyField, element)}
	case tffwire.BindingTensor:
		b.Tensor = body.Text(tffwire.OnlyField)
	case tffwire.BindingSequence:
		if b.Dataset = body.Text(tffwire.BindingVariant); b.Dataset == "" {
			b.DatasetGraph = body.Text(tffwire.BindingGraph)
		}
	}
	if BoundName(b) == "" {
		d.fail(invalid("a TensorFlow computation has a binding that names no tensor"))
	}
	return b
}

// optionalType reads a type. It returns nil if the type is absent, or has a part that executors never see, such as
// an abstract type. Neither is an error, because clients may leave types out or send outdated ones.
func (d *decoder) optionalType(message tfproto.View, depth int) Type {
	if !d.enter(depth) {
		return nil
	}
	complete := true
	kind, body := message.OneOf(tffwire.TypeFunction, tffwire.TypeStruct, tffwire.TypeSequence,
		tffwire.TypeTensor, tffwire.TypeFederated)
	part := func(child tfproto.View) Type {
		t := d.optionalType(child, depth+1)
		complete = complete && t != nil
		return t
	}
	var t Type
	switch kind {
	case tffwire.TypeFunction:
		function := FunctionType{Result: part(body.Child(tffwire.FunctionResult))}
		if parameter := body.Child(tffwire.FunctionParameter); len(parameter.Data) > 0 {
			function.Parameter = part(parameter)
		}
		t = function
	case tffwire.TypeStruct:
		t = StructType(decodeEach(d, body, tffwire.StructElement, func(field tfproto.View) Field {
			return Field{field.Text(tffwire.ElementName), part(field.Child(tffwire.ElementValue))}
		}))
	case tffwire.TypeSequence:
		t = SequenceType{part(body.Child(tffwire.OnlyField))}
	case tffwire.TypeTensor:
		dtype, err := tffarray.DecodeDType(body.Number(tffwire.TensorDType))
		shape := tffarray.DecodeSizes(body, tffwire.TensorSize)
		t, complete = TensorType{dtype, shape, body.Number(tffwire.TensorUnknownRank) != 0}, err == nil
	case tffwire.TypeFederated:
		allEqual := body.Number(tffwire.PlacedAllEqual) != 0
		t = PlacedType{part(body.Child(tffwire.PlacedMember)), placementOf(body), allEqual}
	}
	if !complete {
		return nil
	}
	return t
}
