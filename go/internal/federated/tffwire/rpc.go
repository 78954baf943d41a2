//go:build cgo

package tffwire

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

// ServiceName is the first part of each method's path.
const ServiceName = "tensorflow_federated.v0.ExecutorGroup"

// The fields of the service's requests. Each reply has one field, or none.
//
//nolint:revive // A line for each message.
const (
	CardinalityPlacement, CardinalityCount                   = 1, 2
	CreateCallFunction, CreateCallArgument, CreateCallTarget = 1, 2, 3
	CreateStructTarget                                       = 3
	CreateSelectionIndex, CreateSelectionTarget              = 3, 4
	// That of the executor in CreateValue, Compute and Dispose.
	ValueTarget = 2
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

// ToStatus keeps the code of an error of package tf, or of a context.
func ToStatus(err error) error {
	const longest = 2000 // Clients drop a status that is over 8 KiB once it is escaped.
	code, text := codes.Code(tf.CodeOf(err)), err.Error()
	if code == codes.Unknown && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		code = status.FromContextError(err).Code()
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return status.Error(code, text)
}

// FromStatus undoes ToStatus, for a request that was made with ctx.
func FromStatus(ctx context.Context, err error) error {
	s := status.Convert(err)
	if ctx.Err() != nil {
		return tf.Code(s.Code()).Errorf("%w", ctx.Err())
	}
	return tf.Code(s.Code()).Errorf("%s", s.Message())
}
