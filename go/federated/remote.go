//go:build cgo

package federated

import (
	"context"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// How long Dispose and Close wait for a worker.
const disposeTimeout = 10 * time.Second

// NewRemoteExecutor gets an executor from a worker: ours, or TFF's own. Closing it leaves the
// connection open. Once the worker has reclaimed it, its calls fail with tf.FailedPrecondition.
func NewRemoteExecutor(ctx context.Context, connection grpc.ClientConnInterface, cardinalities Cardinalities) (Executor, error) {
	if err := cardinalities.check(); err != nil {
		return nil, err
	}
	complete, request := Cardinalities{AtClients: 0}, tfproto.New()
	maps.Copy(complete, cardinalities)
	for at, count := range complete {
		request.Child(tffwire.OnlyField, tfproto.New().Child(tffwire.CardinalityPlacement, tffwire.WrapText(string(at))).Number(tffwire.CardinalityCount, uint64(count)))
	}
	e := &remote{connection: connection}
	reply, err := e.send(ctx, "GetExecutor", request)
	if err != nil {
		return nil, err
	}
	e.id = tffwire.WrapText(reply.Text(tffwire.OnlyField))
	return e, nil
}

type remote struct {
	connection grpc.ClientConnInterface
	id         *tfproto.Message
	closing    sync.Once
}

// send returns the reply's one field.
func (e *remote) send(ctx context.Context, method string, request *tfproto.Message) (tfproto.View, error) {
	var reply tfproto.View
	err := e.connection.Invoke(ctx, "/"+tffwire.ServiceName+"/"+method, request, &reply, grpc.ForceCodecV2(tffwire.Codec{}), grpc.MaxCallRecvMsgSize(tffwire.MaxEncoding))
	if err != nil {
		return reply, tffwire.FromStatus(ctx, err)
	}
	return reply.Child(tffwire.OnlyField), nil
}

func (e *remote) create(ctx context.Context, method string, request *tfproto.Message, target protowire.Number) (ValueID, error) {
	ref, err := e.send(ctx, method, request.Child(target, e.id))
	if err != nil {
		return 0, err
	}
	return decodeRef(ref)
}

func (e *remote) CreateValue(ctx context.Context, value Value) (ValueID, error) {
	message, err := encodeValue(value)
	if err != nil {
		return 0, err
	}
	return e.create(ctx, "CreateValue", tffwire.Wrap(message), tffwire.ValueTarget)
}

func (e *remote) CreateCall(ctx context.Context, function, argument ValueID) (ValueID, error) {
	request := tfproto.New().Child(tffwire.CreateCallFunction, encodeRef(function))
	if argument != NoArgument {
		request.Child(tffwire.CreateCallArgument, encodeRef(argument))
	}
	return e.create(ctx, "CreateCall", request, tffwire.CreateCallTarget)
}

func (e *remote) CreateStruct(ctx context.Context, elements ...ValueID) (ValueID, error) {
	request := tfproto.New()
	for _, element := range elements {
		request.Child(tffwire.StructElement, tfproto.New().Child(tffwire.ElementValue, encodeRef(element)))
	}
	return e.create(ctx, "CreateStruct", request, tffwire.CreateStructTarget)
}

func (e *remote) CreateSelection(ctx context.Context, source ValueID, index int) (ValueID, error) {
	return e.create(ctx, "CreateSelection", tffwire.Wrap(encodeRef(source)).Number(tffwire.CreateSelectionIndex, encodeIndex(index)), tffwire.CreateSelectionTarget)
}

func (e *remote) Compute(ctx context.Context, id ValueID) (Value, error) {
	value, err := e.send(ctx, "Compute", tffwire.Wrap(encodeRef(id)).Child(tffwire.ValueTarget, e.id))
	if err != nil {
		return nil, err
	}
	return decodeValue(value)
}

func (e *remote) dispose(method string, request *tfproto.Message) error {
	ctx, cancel := context.WithTimeout(context.Background(), disposeTimeout)
	defer cancel()
	_, err := e.send(ctx, method, request)
	return err
}

func (e *remote) Dispose(id ValueID) error {
	return e.dispose("Dispose", tffwire.Wrap(encodeRef(id)).Child(tffwire.ValueTarget, e.id))
}

func (e *remote) Close() (err error) {
	e.closing.Do(func() { err = e.dispose("DisposeExecutor", tffwire.Wrap(e.id)) })
	return err
}
