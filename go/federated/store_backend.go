//go:build cgo

package federated

import (
	"context"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/federated/storetensor"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// NewStoreBackend resolves "plasma://ID,ID...", with IDs in hexadecimal, to those objects' tensors
// with no copy. The URI may also be the content of the Data, as a google.protobuf.StringValue.
//
// The tensors are those of the type, in its order. For a sequence they are its columns, as for Rows,
// and "?batch=N" groups the rows.
func NewStoreBackend(store *plasma.Client) DataBackend { return storeBackend{store} }

type storeBackend struct{ store *plasma.Client }

func (b storeBackend) Resolve(ctx context.Context, data Data) (Value, func(), error) {
	uri := data.URI
	if content := tfproto.Read(data.Content); uri == "" && strings.HasSuffix(content.Text(tffwire.AnyTypeURL), "/google.protobuf.StringValue") {
		uri = content.Child(tffwire.AnyValue).Text(tffwire.OnlyField)
	}
	ids, batch, err := storetensor.ParseURI(uri)
	if err != nil {
		return nil, nil, err
	}
	objects, err := storetensor.Get(ctx, b.store, ids...)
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

func valueOfObjects(objects []*plasma.Object, t Type, batch int64) (Value, error) {
	var tensors []plasma.Tensor
	for _, object := range objects {
		more, err := object.Tensors()
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, more...)
	}
	if sequence, ok := t.(SequenceType); ok {
		return Rows(sequence.Element, batch, tensors...)
	}
	if leaves, err := leavesOf(t); err != nil || len(leaves) != len(tensors) || batch != 0 {
		return nil, invalid("cannot make a value of type %v of %d tensors and a batch of %d", t, len(tensors), batch)
	}
	value, _ := assemble(t, tensors)
	return value, nil
}
