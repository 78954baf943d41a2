//go:build cgo

package federated

import (
	"cmp"
	"context"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

var serviceDescription = grpc.ServiceDesc{
	ServiceName: tffwire.ServiceName,
	HandlerType: (*any)(nil),
	Methods: []grpc.MethodDesc{
		method("GetExecutor", (*Server).getExecutor),
		method("CreateValue", inSession(tffwire.ValueTarget, (*session).createValue)),
		method("CreateCall", inSession(tffwire.CreateCallTarget, (*session).createCall)),
		method("CreateStruct", inSession(tffwire.CreateStructTarget, (*session).createStruct)),
		method("CreateSelection", inSession(tffwire.CreateSelectionTarget, (*session).createSelection)),
		method("Compute", inSession(tffwire.ValueTarget, (*session).computeValue)),
		method("Dispose", (*Server).dispose),
		method("DisposeExecutor", (*Server).disposeExecutor),
	},
}

// A handler returns the reply's one field, or nil.
type handler[Receiver any] func(r Receiver, ctx context.Context, request tfproto.View) (*tfproto.Message, error) //nolint:revive // As in a method.

func method(name string, handle handler[*Server]) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(server any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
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
				return nil, tffwire.ToStatus(err)
			}
			return tffwire.Wrap(reply), nil
		}
		if intercept == nil {
			return run(ctx, nil)
		}
		return intercept(ctx, &request, &grpc.UnaryServerInfo{Server: server, FullMethod: "/" + tffwire.ServiceName + "/" + name}, run)
	}}
}

func inSession(target protowire.Number, handle handler[*session]) handler[*Server] {
	return func(s *Server, ctx context.Context, request tfproto.View) (reply *tfproto.Message, err error) {
		id := request.Child(target).Text(tffwire.OnlyField)
		if id == "" {
			return nil, invalid("the request names no executor")
		}
		err = s.use(id, func(found *session) (err error) {
			reply, err = handle(found, ctx, request)
			return err
		})
		return reply, err
	}
}

func (s *Server) getExecutor(ctx context.Context, request tfproto.View) (*tfproto.Message, error) {
	cardinalities := Cardinalities{}
	for entry := range request.Children(tffwire.OnlyField) {
		cardinalities[Placement(entry.Child(tffwire.CardinalityPlacement).Text(tffwire.OnlyField))] = int(int32(entry.Number(tffwire.CardinalityCount)))
	}
	if _, found := cardinalities[AtClients]; !found || request.Err() != nil {
		return nil, tf.NotFound.Errorf("the cardinalities have none for %q", AtClients)
	}
	id, err := s.open(ctx, cardinalities)
	return tffwire.WrapText(id), err
}

func (s *Server) disposeExecutor(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	id := request.Child(tffwire.OnlyField).Text(tffwire.OnlyField)
	s.destroy(func(each *session) bool { return each.id == id })
	return nil, nil
}

func (s *Server) dispose(_ context.Context, request tfproto.View) (_ *tfproto.Message, err error) {
	_ = s.use(request.Child(tffwire.ValueTarget).Text(tffwire.OnlyField), func(found *session) error { // An unknown executor has nothing to dispose.
		for ref := range request.Children(tffwire.OnlyField) {
			if id, malformed := decodeRef(ref); malformed == nil {
				err = cmp.Or(err, found.Dispose(id))
			}
		}
		return nil
	})
	return nil, err
}

func (s *session) derive(refs []tfproto.View, create func(context.Context, []ValueID) (ValueID, error)) (*tfproto.Message, error) {
	ids, err := convert(refs, func(_ int, ref tfproto.View) (ValueID, error) { return decodeRef(ref) })
	if err != nil {
		return nil, err
	}
	id, err := s.start(ids, create)
	return encodeRef(id), err
}

func (s *session) createValue(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	value, err := (&decoder{unaligned: true}).whole(request.Child(tffwire.OnlyField))
	if err != nil {
		return nil, err
	}
	return s.derive(nil, func(ctx context.Context, _ []ValueID) (ValueID, error) { return s.child.CreateValue(ctx, value) })
}

func (s *session) createCall(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	refs := []tfproto.View{request.Child(tffwire.CreateCallFunction)}
	if request.Has(tffwire.CreateCallArgument) {
		refs = append(refs, request.Child(tffwire.CreateCallArgument))
	}
	return s.derive(refs, func(ctx context.Context, ids []ValueID) (ValueID, error) { return createCall(ctx, s.child, ids) })
}

func (s *session) createStruct(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	var refs []tfproto.View
	for element := range request.Children(tffwire.StructElement) {
		refs = append(refs, element.Child(tffwire.ElementValue))
		if err := checkExtent(0, len(refs)); err != nil {
			return nil, err
		}
	}
	return s.derive(refs, func(ctx context.Context, ids []ValueID) (ValueID, error) { return s.child.CreateStruct(ctx, ids...) })
}

func (s *session) createSelection(_ context.Context, request tfproto.View) (*tfproto.Message, error) {
	index := int(int32(request.Number(tffwire.CreateSelectionIndex)))
	return s.derive([]tfproto.View{request.Child(tffwire.OnlyField)}, func(ctx context.Context, ids []ValueID) (ValueID, error) {
		return s.child.CreateSelection(ctx, ids[0], index)
	})
}

func (s *session) computeValue(ctx context.Context, request tfproto.View) (*tfproto.Message, error) {
	id, err := decodeRef(request.Child(tffwire.OnlyField))
	if err != nil {
		return nil, err
	}
	value, err := s.compute(ctx, id)
	if err != nil {
		return nil, err
	}
	return (&encoder{reply: true}).whole(value)
}

func encodeRef(id ValueID) *tfproto.Message {
	return tffwire.WrapText(strconv.FormatUint(uint64(id), 10))
}

func decodeRef(ref tfproto.View) (ValueID, error) {
	id, err := strconv.ParseUint(ref.Text(tffwire.OnlyField), 10, 63)
	if err != nil {
		return 0, invalid("the value ref %q is not a number", ref.Text(tffwire.OnlyField))
	}
	return ValueID(id), nil
}
