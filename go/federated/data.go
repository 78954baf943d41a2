//go:build cgo

package federated

import (
	"context"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/tfproto"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// A DataBackend finds the values that Data stands for.
type DataBackend interface {
	// Resolve returns a value of data's type. If release is not nil, it is called once the value has
	// been created in an executor, which by then has copied or retained the tensors.
	Resolve(ctx context.Context, data Data) (value Value, release func(), err error)
}

// NewDataExecutor has a backend resolve Data, also inside a struct or a federated value, and passes
// all else to its child.
func NewDataExecutor(child Executor, backend DataBackend) Executor {
	return &dataExecutor{child, backend}
}

type dataExecutor struct {
	Executor
	backend DataBackend
}

func (e *dataExecutor) CreateValue(ctx context.Context, value Value) (ValueID, error) {
	var releases []func()
	defer func() {
		for _, release := range releases {
			release()
		}
	}()
	resolved, err := transform(value, func(part Value) (Value, error) {
		data, isData := part.(Data)
		if !isData {
			return part, nil
		}
		found, release, err := e.backend.Resolve(ctx, data)
		if release != nil {
			releases = append(releases, release)
		}
		if err == nil {
			found, err = restore(found, data.Type)
		}
		if err == nil {
			return found, nil
		}
		code := tf.CodeOf(err)
		if code == tf.FailedPrecondition || code == tf.Unavailable {
			code = tf.Internal // On those two, a client retries for ever.
		}
		return nil, code.Errorf("cannot resolve the data %q: %s", data.URI, err.Error())
	})
	if err != nil {
		return 0, err
	}
	return e.Executor.CreateValue(ctx, resolved)
}

// NewStoreBackend resolves "plasma://ID,ID...", with IDs in hexadecimal, to those objects' tensors
// with no copy. The URI may also be the content of the Data, as a google.protobuf.StringValue.
//
// The tensors are those of the type, in its order. For a sequence they are its columns, as for Rows,
// and "?batch=N" groups the rows.
func NewStoreBackend(store *plasma.Client) DataBackend { return storeBackend{store} }

type storeBackend struct{ store *plasma.Client }

func (b storeBackend) Resolve(ctx context.Context, data Data) (Value, func(), error) {
	uri := data.URI
	if content := tfproto.Read(data.Content); uri == "" && strings.HasSuffix(content.Text(anyTypeURL), "/google.protobuf.StringValue") {
		uri = content.Child(anyValue).Text(onlyField)
	}
	ids, batch, err := parseStoreURI(uri)
	if err != nil {
		return nil, nil, err
	}
	objects, err := getObjects(ctx, b.store, ids...)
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

func parseStoreURI(uri string) (ids []plasma.ObjectID, batch int64, err error) {
	rest, isOurs := strings.CutPrefix(uri, "plasma://")
	list, size, batched := strings.Cut(rest, "?batch=")
	if batched {
		batch, err = strconv.ParseInt(size, 10, 64)
	}
	if !isOurs || err != nil || batched && batch < 1 {
		return nil, 0, invalid("the URI must be plasma://ID,ID... with ?batch=N or without")
	}
	ids, err = convert(strings.Split(list, ","), func(_ int, text string) (id plasma.ObjectID, _ error) {
		decoded, err := hex.DecodeString(text)
		if err != nil || len(decoded) != len(id) {
			return id, invalid("%q is not an object's ID, which is %d hexadecimal digits", text, 2*len(id))
		}
		return plasma.ObjectID(decoded), nil
	})
	return ids, batch, err
}

// getObjects does not wait for an object that is not there.
func getObjects(ctx context.Context, store *plasma.Client, ids ...plasma.ObjectID) ([]*plasma.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // One may go between the two requests.
	defer cancel()
	for _, id := range ids {
		if found, err := store.Contains(ctx, id); err != nil {
			return nil, err
		} else if !found {
			return nil, tf.NotFound.Errorf("the store has no object %v: if it was evicted, pin it", id)
		}
	}
	return store.GetAll(ctx, ids...)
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
