//go:build cgo

package federated

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

// A traversal bounds a walk over a message, and keeps its first error.
type traversal struct {
	nodes int
	err   error
}

func (t *traversal) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// enter reports whether to go on into a node.
func (t *traversal) enter(depth int) bool {
	t.nodes++
	t.fail(checkExtent(depth, t.nodes))
	return t.err == nil
}

// A decoder's results refer to the message, and mean nothing unless finish succeeds.
type decoder struct{ traversal }

func (d *decoder) finish(message tfproto.View) error {
	if err := message.Err(); err != nil {
		return invalid("%w", err)
	}
	return d.err
}

func decodeValue(message tfproto.View) (Value, error) {
	var d decoder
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
	return decodeEach(d, message, structElement, func(element tfproto.View) Element {
		return Element{element.Text(elementName), decode(element.Child(elementValue), depth+1)}
	})
}

func (d *decoder) value(message tfproto.View, depth int) Value {
	if !d.enter(depth) {
		return nil
	}
	switch kind, body := message.OneOf(valueArray, valueComputation, valueStruct, valueSequence, valueFederated); kind {
	case valueArray:
		return d.tensor(body)
	case valueComputation:
		return d.computation(body, depth)
	case valueStruct:
		return d.elements(body, depth, d.value)
	case valueSequence:
		if !body.Has(sequenceGraph) {
			d.fail(invalid("a sequence must have a serialized_graph_def, as those of TFF 0.87.0 do"))
		}
		return Dataset(d.hint(body.Child(sequenceElementType), depth+1), body.Child(sequenceGraph).Data)
	case valueFederated:
		t := body.Child(federatedType)
		placed := Placed{Placement: placementOf(t), AllEqual: t.Number(placedAllEqual) != 0, MemberType: d.hint(t.Child(placedMember), depth+1)}
		placed.Members = decodeEach(d, body, federatedMember, func(member tfproto.View) Value { return d.value(member, depth+1) })
		d.fail(placed.check())
		return placed
	}
	d.fail(tf.Unimplemented.Errorf("the value is empty, or in a form that TFF 0.87.0 does not have"))
	return nil
}

func placementOf(placedType tfproto.View) Placement {
	return Placement(placedType.Child(placedPlacement).Child(placementValue).Text(onlyField))
}

func (d *decoder) tensor(array tfproto.View) Tensor {
	tensor, err := decodeArray(array)
	d.fail(err)
	return Tensor{Tensor: tensor}
}

func (d *decoder) computation(message tfproto.View, depth int) Value {
	if !d.enter(depth) {
		return nil
	}
	kind, body := message.OneOf(computationTensorFlow, computationIntrinsic, computationLambda, computationBlock, computationReference,
		computationCall, computationStruct, computationSelection, computationData, computationPlacement, computationXLA, computationLiteral)
	declared := func() Type { return d.hint(message.Child(computationType), depth+1) }
	part := func(id protowire.Number) Value { return d.computation(body.Child(id), depth+1) }
	switch kind {
	case computationTensorFlow:
		return d.tensorFlow(body, declared(), depth+1)
	case computationIntrinsic:
		return Intrinsic(body.Text(onlyField))
	case computationLambda:
		return Lambda{declared(), body.Text(lambdaParameter), part(lambdaResult)}
	case computationBlock:
		return Block{d.elements(body, depth, d.computation), part(blockResult)}
	case computationReference:
		return Reference(body.Text(onlyField))
	case computationCall:
		call := Call{Function: part(callFunction)}
		if len(body.Child(callArgument).Data) > 0 {
			call.Argument = part(callArgument)
		}
		return call
	case computationStruct:
		return d.elements(body, depth, d.computation)
	case computationSelection:
		return Selection{part(selectionSource), int(int32(body.Number(selectionIndex)))}
	case computationData:
		return Data{declared(), body.Text(dataURI), body.Child(dataContent).Data}
	case computationLiteral:
		return d.tensor(body.Child(onlyField))
	case computationXLA, computationPlacement:
		d.fail(tf.Unimplemented.Errorf("XLA computations, such as JAX's, and placements as values are not supported"))
	default:
		d.fail(invalid("a computation is empty"))
	}
	return nil
}

func (d *decoder) tensorFlow(message tfproto.View, declared Type, depth int) *TensorFlow {
	f := &TensorFlow{
		Type: declared, Graph: message.Child(tensorFlowGraph).Child(anyValue).Data,
		InitOp: message.Text(tensorFlowInitOp), SessionToken: message.Text(tensorFlowToken),
		Result: d.binding(message.Child(tensorFlowResult), depth),
	}
	if parameter := message.Child(tensorFlowParameter); len(parameter.Data) > 0 {
		f.Parameter = new(d.binding(parameter, depth))
	}
	return f
}

func (d *decoder) binding(message tfproto.View, depth int) (b Binding) {
	if !d.enter(depth) {
		return b
	}
	switch kind, body := message.OneOf(bindingStruct, bindingTensor, bindingSequence); kind {
	case bindingStruct:
		return Binding{Elements: decodeEach(d, body, onlyField, func(element tfproto.View) Binding { return d.binding(element, depth+1) })}
	case bindingTensor:
		b.Tensor = body.Text(onlyField)
	case bindingSequence:
		if b.Dataset = body.Text(bindingVariant); b.Dataset == "" {
			b.DatasetGraph = body.Text(bindingGraph)
		}
	}
	if b.name() == "" {
		d.fail(invalid("a TensorFlow computation has a binding that names no tensor"))
	}
	return b
}

// hint returns nil for a type that is absent, or has a part that executors never see, such as an
// abstract type. Clients may leave types out, or stale.
func (d *decoder) hint(message tfproto.View, depth int) Type {
	if !d.enter(depth) {
		return nil
	}
	complete := true
	kind, body := message.OneOf(typeFunction, typeStruct, typeSequence, typeTensor, typeFederated)
	part := func(child tfproto.View) Type {
		t := d.hint(child, depth+1)
		complete = complete && t != nil
		return t
	}
	var t Type
	switch kind {
	case typeFunction:
		function := FunctionType{Result: part(body.Child(functionResult))}
		if parameter := body.Child(functionParameter); len(parameter.Data) > 0 {
			function.Parameter = part(parameter)
		}
		t = function
	case typeStruct:
		t = StructType(decodeEach(d, body, structElement, func(field tfproto.View) Field {
			return Field{field.Text(elementName), part(field.Child(elementValue))}
		}))
	case typeSequence:
		t = SequenceType{part(body.Child(onlyField))}
	case typeTensor:
		dtype, err := decodeDType(body.Number(tensorDType))
		t, complete = TensorType{dtype, decodeSizes(body, tensorSize), body.Number(tensorUnknownRank) != 0}, err == nil
	case typeFederated:
		t = PlacedType{part(body.Child(placedMember)), placementOf(body), body.Number(placedAllEqual) != 0}
	}
	if !complete {
		return nil
	}
	return t
}
