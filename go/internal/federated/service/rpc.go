//go:build cgo

package service

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// Name is the full name of the service, with which the path of each method starts.
const Name = "tensorflow_federated.v0.ExecutorGroup"

// These are the field numbers of the requests. A target is the ID of the executor that a request is for. Each reply
// has one field, or none.
const (
	cardinalityPlacement, cardinalityCount                   = 1, 2
	createCallFunction, createCallArgument, createCallTarget = 1, 2, 3
	createStructTarget                                       = 3
	createSelectionIndex, createSelectionTarget              = 3, 4
	// valueTarget is the target's field in CreateValue, Compute and Dispose.
	valueTarget = 2
)

// Codec writes a *tfproto.Message with no copy and reads into a *tfproto.View. Any other service
// of the same server gets gRPC's own codec.
type Codec struct{}

// Name implements encoding.CodecV2.
func (Codec) Name() string { return proto.Name }

// Marshal implements encoding.CodecV2.
func (Codec) Marshal(message any) (pieces mem.BufferSlice, _ error) {
	ours, ok := message.(*tfproto.Message)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Marshal(message)
	}
	for _, piece := range ours.Pieces() {
		pieces = append(pieces, mem.SliceBuffer(piece))
	}
	return pieces, nil
}

// Unmarshal implements encoding.CodecV2.
func (Codec) Unmarshal(data mem.BufferSlice, message any) error {
	view, ok := message.(*tfproto.View)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Unmarshal(data, message)
	}
	*view = tfproto.Read(data.Materialize())
	return nil
}

// toStatus makes a gRPC status of an error. It keeps the error's TensorFlow code, or that of an ended context.
func toStatus(err error) error {
	// Clients drop a status whose text is over 8 KiB once it is escaped, so a long text is cut short.
	const longest = 2000
	code, text := codes.Code(tfcode.Of(err)), err.Error()
	isContextError := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if code == codes.Unknown && isContextError {
		code = status.FromContextError(err).Code()
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return status.Error(code, text)
}

// FromStatus gives a gRPC error the TensorFlow code of its status. If the request's ctx has ended, the result
// matches the context's error too.
func FromStatus(ctx context.Context, err error) error {
	s := status.Convert(err)
	if ctx.Err() != nil {
		return tfcode.Code(s.Code()).Errorf("%w", ctx.Err())
	}
	return tfcode.Code(s.Code()).Errorf("%s", s.Message())
}
