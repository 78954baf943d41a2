// Package tffwire has the field numbers and limits of TensorFlow Federated's messages.
// It knows nothing of the types and values that they stand for.
package tffwire

import (
	"math"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// These are the field numbers of the messages in tensorflow_federated.v0. Each name starts with that of its message.
//
//nolint:revive // The constants are grouped by message, and need no comment each.
const (
	ValueComputation, ValueStruct, ValueSequence, ValueFederated, ValueArray = 2, 3, 4, 5, 6

	SequenceElementType, SequenceGraph = 2, 3
	FederatedType, FederatedMember     = 1, 2

	// Structs of values, of types and of computations all use these numbers, and so do the locals of a block.
	StructElement, ElementName, ElementValue = 1, 1, 2

	ArrayDType, ArrayShape, ArrayContent = 1, 2, 18
	ShapeSize, ShapeUnknownRank          = 1, 2

	TypeFunction, TypeStruct, TypeSequence, TypeTensor, TypeFederated = 1, 2, 3, 4, 7
	FunctionParameter, FunctionResult                                 = 1, 2
	TensorDType, TensorSize, TensorUnknownRank                        = 1, 2, 3
	PlacedPlacement, PlacedAllEqual, PlacedMember                     = 1, 2, 3
	PlacementValue                                                    = 2

	ComputationType, ComputationTensorFlow, ComputationIntrinsic, ComputationLambda = 1, 2, 3, 4
	ComputationBlock, ComputationReference, ComputationCall, ComputationStruct      = 5, 6, 7, 8
	ComputationSelection, ComputationData, ComputationPlacement, ComputationXLA     = 9, 10, 11, 12
	ComputationLiteral                                                              = 14

	LambdaParameter, LambdaResult   = 1, 2
	BlockResult                     = 2
	CallFunction, CallArgument      = 1, 2
	SelectionSource, SelectionIndex = 1, 3
	DataURI, DataContent            = 1, 3

	TensorFlowGraph, TensorFlowParameter, TensorFlowResult, TensorFlowInitOp, TensorFlowToken = 1, 2, 3, 4, 6
	BindingStruct, BindingTensor, BindingSequence                                             = 1, 2, 3
	BindingVariant, BindingGraph                                                              = 2, 3

	AnyTypeURL, AnyValue = 1, 2

	// OnlyField is the number of the field in a message that has just one.
	OnlyField = 1
)

// Wrap makes a message whose only field is child.
func Wrap(child *tfproto.Message) *tfproto.Message { return tfproto.New().Child(OnlyField, child) }

// WrapText makes a message whose only field is text.
func WrapText(text string) *tfproto.Message { return tfproto.New().Text(OnlyField, text) }

// These are the limits on a message.
const (
	// MaxNesting is the greatest depth of a type, value or computation. No real one comes near it.
	MaxNesting = 256
	// MaxEncoding is the greatest size in bytes that protocol buffers allow.
	MaxEncoding = math.MaxInt32
)

// ErrTooLarge is returned for a value that does not fit in one message.
var ErrTooLarge = tfcode.ResourceExhausted.Errorf("the value is larger than a message's limit of %d bytes", MaxEncoding)
