//go:build cgo

package federated

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/tfplasma/tfplasma/go/internal/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

const serviceName = "tensorflow_federated.v0.ExecutorGroup"

// The fields of the service's requests. Each reply has one field, or none.
const (
	cardinalityPlacement, cardinalityCount                   = 1, 2
	createCallFunction, createCallArgument, createCallTarget = 1, 2, 3
	createStructTarget                                       = 3
	createSelectionIndex, createSelectionTarget              = 3, 4
	// That of the executor in CreateValue, Compute and Dispose.
	valueTarget = 2
)

// codec writes a *tfproto.Message with no copy and reads into a *tfproto.View. Any other service
// of the same server gets gRPC's own codec.
type codec struct{}

func (codec) Name() string { return proto.Name }

func (codec) Marshal(message any) (pieces mem.BufferSlice, _ error) {
	ours, ok := message.(*tfproto.Message)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Marshal(message)
	}
	for _, piece := range ours.Pieces() {
		pieces = append(pieces, mem.SliceBuffer(piece))
	}
	return pieces, nil
}

func (codec) Unmarshal(data mem.BufferSlice, message any) error {
	view, ok := message.(*tfproto.View)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Unmarshal(data, message)
	}
	*view = tfproto.Read(data.Materialize())
	return nil
}

func encodeRef(id ValueID) *tfproto.Message { return wrapText(strconv.FormatUint(uint64(id), 10)) }

func decodeRef(ref tfproto.View) (ValueID, error) {
	id, err := strconv.ParseUint(ref.Text(onlyField), 10, 63)
	if err != nil {
		return 0, invalid("the value ref %q is not a number", ref.Text(onlyField))
	}
	return ValueID(id), nil
}

func toStatus(err error) error {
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

func fromStatus(ctx context.Context, err error) error {
	s := status.Convert(err)
	if ctx.Err() != nil {
		return tf.Code(s.Code()).Errorf("%w", ctx.Err())
	}
	return tf.Code(s.Code()).Errorf("%s", s.Message())
}
