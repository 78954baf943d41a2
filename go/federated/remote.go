//go:build cgo

package federated

import (
	"context"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/tfproto"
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
		request.Child(onlyField, tfproto.New().Child(cardinalityPlacement, wrapText(string(at))).Number(cardinalityCount, uint64(count)))
	}
	e := &remote{connection: connection}
	reply, err := e.send(ctx, "GetExecutor", request)
	if err != nil {
		return nil, err
	}
	e.id = wrapText(reply.Text(onlyField))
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
	err := e.connection.Invoke(ctx, "/"+serviceName+"/"+method, request, &reply, grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(maxEncoding))
	if err != nil {
		return reply, fromStatus(ctx, err)
	}
	return reply.Child(onlyField), nil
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
	return e.create(ctx, "CreateValue", wrap(message), valueTarget)
}

func (e *remote) CreateCall(ctx context.Context, function, argument ValueID) (ValueID, error) {
	request := tfproto.New().Child(createCallFunction, encodeRef(function))
	if argument != NoArgument {
		request.Child(createCallArgument, encodeRef(argument))
	}
	return e.create(ctx, "CreateCall", request, createCallTarget)
}

func (e *remote) CreateStruct(ctx context.Context, elements ...ValueID) (ValueID, error) {
	request := tfproto.New()
	for _, element := range elements {
		request.Child(structElement, tfproto.New().Child(elementValue, encodeRef(element)))
	}
	return e.create(ctx, "CreateStruct", request, createStructTarget)
}

func (e *remote) CreateSelection(ctx context.Context, source ValueID, index int) (ValueID, error) {
	return e.create(ctx, "CreateSelection", wrap(encodeRef(source)).Number(createSelectionIndex, encodeIndex(index)), createSelectionTarget)
}

func (e *remote) Compute(ctx context.Context, id ValueID) (Value, error) {
	value, err := e.send(ctx, "Compute", wrap(encodeRef(id)).Child(valueTarget, e.id))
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
	return e.dispose("Dispose", wrap(encodeRef(id)).Child(valueTarget, e.id))
}

func (e *remote) Close() (err error) {
	e.closing.Do(func() { err = e.dispose("DisposeExecutor", wrap(e.id)) })
	return err
}
