//go:build cgo

package service

import (
	"context"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// disposeTimeout bounds Dispose and Close, which have no context to end their wait for the worker.
const disposeTimeout = 10 * time.Second

// NewRemoteExecutor asks the worker at the other end of the connection for an executor, and returns its client.
func NewRemoteExecutor(
	ctx context.Context, connection grpc.ClientConnInterface, cardinalities executor.Cardinalities,
) (executor.Executor, error) {
	if err := executor.CheckCardinalities(cardinalities); err != nil {
		return nil, err
	}
	complete, request := executor.Cardinalities{tffvalue.AtClients: 0}, tfproto.New()
	maps.Copy(complete, cardinalities)
	for at, count := range complete {
		entry := tfproto.New().Child(cardinalityPlacement, tffwire.WrapText(string(at)))
		request.Child(tffwire.OnlyField, entry.Number(cardinalityCount, uint64(count)))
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

// send calls a method of the service, and returns the only field of the reply.
func (e *remote) send(ctx context.Context, method string, request *tfproto.Message) (tfproto.View, error) {
	var reply tfproto.View
	err := e.connection.Invoke(ctx, "/"+Name+"/"+method, request, &reply,
		grpc.ForceCodecV2(Codec{}), grpc.MaxCallRecvMsgSize(tffwire.MaxEncoding))
	if err != nil {
		return reply, FromStatus(ctx, err)
	}
	return reply.Child(tffwire.OnlyField), nil
}

func (e *remote) create(
	ctx context.Context, method string, request *tfproto.Message, target protowire.Number,
) (valueID, error) {
	ref, err := e.send(ctx, method, request.Child(target, e.id))
	if err != nil {
		return 0, err
	}
	return decodeRef(ref)
}

func (e *remote) CreateValue(ctx context.Context, value tffvalue.Value) (valueID, error) {
	message, err := tffvalue.Encode(value)
	if err != nil {
		return 0, err
	}
	return e.create(ctx, "CreateValue", tffwire.Wrap(message), valueTarget)
}

func (e *remote) CreateCall(ctx context.Context, function, argument valueID) (valueID, error) {
	request := tfproto.New().Child(createCallFunction, encodeRef(function))
	if argument != executor.NoArgument {
		request.Child(createCallArgument, encodeRef(argument))
	}
	return e.create(ctx, "CreateCall", request, createCallTarget)
}

func (e *remote) CreateStruct(ctx context.Context, elements ...valueID) (valueID, error) {
	request := tfproto.New()
	for _, element := range elements {
		request.Child(tffwire.StructElement, tfproto.New().Child(tffwire.ElementValue, encodeRef(element)))
	}
	return e.create(ctx, "CreateStruct", request, createStructTarget)
}

func (e *remote) CreateSelection(ctx context.Context, source valueID, index int) (valueID, error) {
	request := tffwire.Wrap(encodeRef(source)).Number(createSelectionIndex, tffvalue.EncodeIndex(index))
	return e.create(ctx, "CreateSelection", request, createSelectionTarget)
}

func (e *remote) Compute(ctx context.Context, id valueID) (tffvalue.Value, error) {
	value, err := e.send(ctx, "Compute", tffwire.Wrap(encodeRef(id)).Child(valueTarget, e.id))
	if err != nil {
		return nil, err
	}
	return tffvalue.Decode(value)
}

func (e *remote) dispose(method string, request *tfproto.Message) error {
	ctx, cancel := context.WithTimeout(context.Background(), disposeTimeout)
	defer cancel()
	_, err := e.send(ctx, method, request)
	return err
}

func (e *remote) Dispose(id valueID) error {
	return e.dispose("Dispose", tffwire.Wrap(encodeRef(id)).Child(valueTarget, e.id))
}

func (e *remote) Close() (err error) {
	e.closing.Do(func() { err = e.dispose("DisposeExecutor", tffwire.Wrap(e.id)) })
	return err
}
