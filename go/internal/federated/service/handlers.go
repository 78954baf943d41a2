//go:build cgo

package service

import (
	"cmp"
	"context"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

var serviceDescription = grpc.ServiceDesc{
	ServiceName: Name,
	HandlerType: (*any)(nil),
	Methods: []grpc.MethodDesc{
		method("GetExecutor", (*Server).getExecutor),
		method("CreateValue", onExecutor(valueTarget, (*clientExecutor).createValue)),
		method("CreateCall", onExecutor(createCallTarget, (*clientExecutor).createCall)),
		method("CreateStruct", onExecutor(createStructTarget, (*clientExecutor).createStruct)),
		method("CreateSelection", onExecutor(createSelectionTarget, (*clientExecutor).createSelection)),
		method("Compute", onExecutor(valueTarget, (*clientExecutor).computeValue)),
		method("Dispose", (*Server).dispose),
		method("DisposeExecutor", (*Server).disposeExecutor),
	},
}

// A handler serves one method. It returns the only field of the reply, or nil for an empty reply.
//
//nolint:revive // The receiver comes before the context, as it does in a method expression.
type handler[Receiver any] func(r Receiver, ctx context.Context, request tfproto.View) (*tfproto.Message, error)

func method(name string, handle handler[*Server]) grpc.MethodDesc {
	serve := func(
		server any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor,
	) (any, error) {
		var request tfproto.View
		if err := decode(&request); err != nil {
			return nil, err
		}
		run := func(ctx context.Context, _ any) (any, error) {
			reply, err := handle(server.(*Server), ctx, request)
			if malformed := request.Err(); malformed != nil {
				err = invalid("%w", malformed)
			}
			if err != nil {
				return nil, toStatus(err)
			}
			return tffwire.Wrap(reply), nil
		}
		if intercept == nil {
			return run(ctx, nil)
		}
		return intercept(ctx, &request, &grpc.UnaryServerInfo{Server: server, FullMethod: "/" + Name + "/" + name}, run)
	}
	return grpc.MethodDesc{MethodName: name, Handler: serve}
}

// onExecutor adapts a handler so that it runs on the executor whose ID is in the request's field target.
func onExecutor(target protowire.Number, handle handler[*clientExecutor]) handler[*Server] {
	return func(s *Server, ctx context.Context, request tfproto.View) (reply *tfproto.Message, err error) {
		id := request.Child(target).Text(tffwire.OnlyField)
		if id == "" {
			return nil, invalid("the request names no executor")
		}
		err = s.use(id, func(found *clientExecutor) (err error) {
			reply, err = handle(found, ctx, request)
			return err
		})
		return reply, err
	}
}

func (s *Server) getExecutor(ctx context.Context, request tfproto.View) (*tfproto.Message, error) {
	cardinalities := executor.Cardinalities{}
	for entry := range request.Children(tffwire.OnlyField) {
		at := tffvalue.Placement(entry.Child(cardinalityPlacement).Text(tffwire.OnlyField))
		cardinalities[at] = int(int32(entry.Number(cardinalityCount)))
	}
	if _, found := cardinalities[tffvalue.AtClients]; !found || request.Err() != nil {
		return nil, tfcode.NotFound.Errorf("the cardinalities have none for %q", tffvalue.AtClients)
	}
	id, err := s.open(ctx, cardinalities)
	return tffwire.WrapText(id), err
}

func (s *Server) disposeExecutor(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	id := request.Child(tffwire.OnlyField).Text(tffwire.OnlyField)
	s.destroy(func(each *clientExecutor) bool { return each.id == id })
	return nil, nil
}

func (s *Server) dispose(_ context.Context, request tfproto.View) (_ *tfproto.Message, err error) {
	// use fails only for an unknown executor, which has nothing left to dispose.
	_ = s.use(request.Child(valueTarget).Text(tffwire.OnlyField), func(found *clientExecutor) error {
		for ref := range request.Children(tffwire.OnlyField) {
			if id, malformed := decodeRef(ref); malformed == nil {
				err = cmp.Or(err, found.Dispose(id))
			}
		}
		return nil
	})
	return nil, err
}

// derive starts to create a value from those that refs name, and returns the ValueRef message of the new one.
func (s *clientExecutor) derive(refs []tfproto.View, create createFunc) (*tfproto.Message, error) {
	ids, err := fallible.Map(refs, func(_ int, ref tfproto.View) (valueID, error) { return decodeRef(ref) })
	if err != nil {
		return nil, err
	}
	id, err := s.start(ids, create)
	return encodeRef(id), err
}

func (s *clientExecutor) createValue(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	value, err := tffvalue.DecodeUnaligned(request.Child(tffwire.OnlyField))
	if err != nil {
		return nil, err
	}
	return s.derive(nil, func(ctx context.Context, _ []valueID) (valueID, error) {
		return s.child.CreateValue(ctx, value)
	})
}

func (s *clientExecutor) createCall(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	refs := []tfproto.View{request.Child(createCallFunction)}
	if request.Has(createCallArgument) {
		refs = append(refs, request.Child(createCallArgument))
	}
	return s.derive(refs, func(ctx context.Context, ids []valueID) (valueID, error) {
		return executor.CallOnInputs(ctx, s.child, ids)
	})
}

func (s *clientExecutor) createStruct(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	var refs []tfproto.View
	for element := range request.Children(tffwire.StructElement) {
		refs = append(refs, element.Child(tffwire.ElementValue))
		if err := tffvalue.CheckLimits(0, len(refs)); err != nil {
			return nil, err
		}
	}
	return s.derive(refs, func(ctx context.Context, ids []valueID) (valueID, error) {
		return s.child.CreateStruct(ctx, ids...)
	})
}

func (s *clientExecutor) createSelection(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	index := int(int32(request.Number(createSelectionIndex)))
	refs := []tfproto.View{request.Child(tffwire.OnlyField)}
	return s.derive(refs, func(ctx context.Context, ids []valueID) (valueID, error) {
		return s.child.CreateSelection(ctx, ids[0], index)
	})
}

func (s *clientExecutor) computeValue(ctx context.Context, request tfproto.View) (*tfproto.Message, error) {
	id, err := decodeRef(request.Child(tffwire.OnlyField))
	if err != nil {
		return nil, err
	}
	value, err := s.awaitValue(ctx, id)
	if err != nil {
		return nil, err
	}
	return tffvalue.EncodeReply(value)
}

// encodeRef makes a ValueRef message, which has a value's ID as decimal text.
func encodeRef(id valueID) *tfproto.Message {
	return tffwire.WrapText(strconv.FormatUint(uint64(id), 10))
}

func decodeRef(ref tfproto.View) (valueID, error) {
	id, err := strconv.ParseUint(ref.Text(tffwire.OnlyField), 10, 63)
	if err != nil {
		return 0, invalid("the value ref %q is not a number", ref.Text(tffwire.OnlyField))
	}
	return valueID(id), nil
}
