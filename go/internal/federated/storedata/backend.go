// Package storedata finds the objects that a plasma:// URI names in a store, and makes a federated value of their
// tensors. It needs no cgo.
package storedata

import (
	"context"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Backend is the layers.DataBackend of a store. federated.NewStoreBackend documents its URIs and errors.
type Backend struct{ Store *plasma.Client }

// Resolve returns a value that views the objects of data's URI. Unless the returned function is nil, the caller
// must call it to release them, even after an error.
func (b Backend) Resolve(ctx context.Context, data tffvalue.Data) (tffvalue.Value, func(), error) {
	uri := data.URI
	content := tfproto.Read(data.Content)
	if uri == "" && strings.HasSuffix(content.Text(tffwire.AnyTypeURL), "/google.protobuf.StringValue") {
		uri = content.Child(tffwire.AnyValue).Text(tffwire.OnlyField)
	}
	ids, batch, err := ParseURI(uri)
	if err != nil {
		return nil, nil, err
	}
	objects, err := Get(ctx, b.Store, ids...)
	if err != nil {
		return nil, nil, err
	}
	value, err := valueOfObjects(objects, data.Type, batch)
	return value, func() {
		for _, object := range objects {
			object.Release()
		}
	}, err
}

func valueOfObjects(objects []*plasma.Object, t tffvalue.Type, batch int64) (tffvalue.Value, error) {
	var tensors []plasma.Tensor
	for _, object := range objects {
		more, err := object.Tensors()
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, more...)
	}
	return tffvalue.FromTensors(t, batch, tensors)
}
