package plasma

import (
	"context"
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/tensor/memcopy"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// PutTensor stores a copy of one tensor, as Python's put stores an array. It fails as Put does.
func (c *Client) PutTensor(ctx context.Context, id ObjectID, tensor Tensor, options ...Option) error {
	return c.putTensors(ctx, id, []Tensor{tensor}, layout.Lone, options)
}

// PutTensors stores a copy of a list of tensors in one object, as the op tensor_to_plasma does. It fails with
// ErrInvalid if the list is empty, and otherwise as Put does.
func (c *Client) PutTensors(ctx context.Context, id ObjectID, tensors []Tensor, options ...Option) error {
	return c.putTensors(ctx, id, tensors, layout.List, options)
}

func (c *Client) putTensors(
	ctx context.Context, id ObjectID, tensors []Tensor, grouping layout.Grouping, options []Option,
) error {
	plan, fill, err := planFor(tensors, grouping)
	if err != nil {
		return err
	}
	return whileRetained(tensors, func() error { return c.put(ctx, id, plan.DataSize, plan.Metadata, options, fill) })
}

// planFor lays out the tensors, and returns a function that writes the data.
func planFor(tensors []Tensor, grouping layout.Grouping) (plan layout.Plan, fill func([]byte), err error) {
	specs := make([]layout.Tensor, len(tensors))
	for i, t := range tensors {
		specs[i] = t.spec()
	}
	plan, err = layout.NewPlan(specs, grouping)
	return plan, func(data []byte) {
		end := int64(copy(data, plan.Header))
		for i, spec := range specs {
			clear(data[end:spec.Offset])
			memcopy.Copy(data[spec.Offset:], tensors[i].bytes)
			end = spec.Offset + spec.Size
		}
	}, err
}

// CreateTensor makes a draft of one tensor, and returns it with its values, for the caller to fill and then
// seal. The values start out arbitrary, and are valid for as long as the draft's Data. It fails with
// ErrInvalid for a bad shape, and otherwise as Client.Create does.
func CreateTensor[T Scalar](ctx context.Context, c *Client, id ObjectID, shape ...int64) (*Draft, []T, error) {
	dtype := wire.DType(dtypeOf[T]())
	size, err := layout.ByteSize(dtype, shape)
	if err != nil {
		return nil, nil, err
	}
	plan, err := layout.NewPlan([]layout.Tensor{{DType: dtype, Shape: shape, Size: size}}, layout.Lone)
	if err != nil {
		return nil, nil, err
	}
	draft, err := c.Create(ctx, id, plan.DataSize, plan.Metadata)
	if err != nil {
		return nil, nil, err
	}
	data := draft.Data()
	return draft, reinterpret[T](data[copy(data, plan.Header):]), nil
}

// Tensors returns views of the object's tensors, which must not be used after Release. A NumPy scalar is one tensor
// with no dimensions. A NumPy array of str or bytes is copied to a String tensor, in which str is UTF-8. An array in
// Fortran order, which pyarrow 11 may write, is copied too. Tensors fails with ErrInvalid if the object holds anything
// else, such as a pickle, or was released.
func (o *Object) Tensors() ([]Tensor, error) {
	if o.released.Load() {
		return nil, wire.Errorf(wire.InvalidArgument, "object %s was released", o.id)
	}
	data := o.Data()
	if value, contents, isPython := layout.ParsePythonValue(data, o.Metadata()); isPython {
		return o.pythonTensors(value, contents)
	}
	specs, err := layout.Parse(data, o.Metadata())
	if err != nil {
		return nil, fmt.Errorf("object %s: %w", o.id, err)
	}
	tensors := make([]Tensor, len(specs))
	for i, spec := range specs {
		tensors[i] = Tensor{dtype: DType(spec.DType), shape: spec.Shape, bytes: spec.RowMajor(data)}
		if !spec.ColumnMajor {
			tensors[i].owner = o
		}
	}
	return tensors, nil
}

func (o *Object) pythonTensors(value layout.PythonValue, contents []byte) ([]Tensor, error) {
	dtype, bytes, err := value.AsTensor(contents)
	if err != nil {
		return nil, fmt.Errorf("object %s: %w", o.id, err)
	}
	tensor := Tensor{dtype: DType(dtype), shape: value.Shape, bytes: bytes}
	if tensor.dtype != String {
		tensor.owner = o
	}
	return []Tensor{tensor}, nil
}
