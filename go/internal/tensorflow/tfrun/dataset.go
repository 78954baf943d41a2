//go:build cgo

package tfrun

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

func (a Argument) dtypes() (dtypes []tfproto.DataType) {
	for _, tensor := range a.Tensors {
		dtypes = append(dtypes, tfproto.DataType(tensor.DataType()))
	}
	return dtypes
}

// elementAttrs describes a dataset's elements, but not their shapes.
func elementAttrs(typesName string, dtypes []tfproto.DataType) tfproto.Attrs {
	return tfproto.Attrs{typesName: tfproto.ListAttr(dtypes), "output_shapes": tfproto.ListAttr(make([]tfproto.Shape, len(dtypes)))}
}

func addScalar[T plasma.Scalar](graph *tfproto.Message, name string, value T) string {
	tensor, _ := plasma.NewTensor([]T{value}) // One value is a scalar.
	return tfproto.AddConst(graph, name, tfproto.DataType(tensor.DType()), nil, tensor.Bytes(), nil)
}

func addSlices(graph *tfproto.Message, name string, columns []string, dtypes []tfproto.DataType, batch int64) string {
	attrs := elementAttrs("Toutput_types", dtypes)
	if batch == 0 {
		return tfproto.AddNode(graph, name, "TensorSliceDataset", attrs, columns...)
	}
	return tfproto.AddNode(graph, name, "BatchDatasetV2", elementAttrs("output_types", dtypes),
		tfproto.AddNode(graph, name+"/tfplasma_rows", "TensorSliceDataset", attrs, columns...),
		addScalar(graph, name+"/tfplasma_batch", batch), addScalar(graph, name+"/tfplasma_drop_remainder", false))
}

// addFedDataset adds the dataset that an argument stands for, and returns what to feed.
func addFedDataset(graph *tfproto.Message, name string, argument Argument) (feeds []string) {
	dtypes := []tfproto.DataType{tfproto.DataType(tf.String)}
	if argument.Sliced {
		dtypes = argument.dtypes()
	}
	for i, dtype := range dtypes {
		feeds = append(feeds, tfproto.AddNode(graph, fmt.Sprint(name, "/tfplasma_feed_", i), "Placeholder", tfproto.Attrs{"dtype": tfproto.EncodeAttr(dtype)}))
	}
	if argument.Sliced {
		addSlices(graph, name, feeds, dtypes, argument.Batch)
	} else {
		tfproto.AddNode(graph, name, "DatasetFromGraph", nil, feeds...)
	}
	return feeds
}

// DatasetGraph serializes the dataset of each table's rows in turn, in batches unless batch is 0.
// A table is a list of columns. There must be one or more, all with the same dtypes.
func DatasetGraph(tables [][]plasma.Tensor, batch int64) ([]byte, error) {
	graph := tfproto.New()
	var datasets []string
	var dtypes []tfproto.DataType
	for i, table := range tables {
		columns := make([]string, len(table))
		dtypes = make([]tfproto.DataType, len(table))
		for j, column := range table {
			content, texts := column.Bytes(), []string(nil)
			if column.DType() == plasma.String {
				var err error
				if texts, err = column.Strings(); err != nil {
					return nil, tf.InvalidArgument.Errorf("%w", err)
				}
				content = nil
			}
			dtypes[j] = tfproto.DataType(column.DType())
			columns[j] = tfproto.AddConst(graph, fmt.Sprintf("table_%d/column_%d", i, j), dtypes[j], column.Shape(), content, texts)
		}
		datasets = append(datasets, addSlices(graph, fmt.Sprint("table_", i), columns, dtypes, batch))
	}
	// A balanced tree, because TensorFlow recurses through it for each element.
	var join func(datasets []string) string
	join = func(datasets []string) string {
		if len(datasets) == 1 {
			return datasets[0]
		}
		half := len(datasets) / 2
		return tfproto.AddNode(graph, datasets[half]+"/joined", "ConcatenateDataset", elementAttrs("output_types", dtypes), join(datasets[:half]), join(datasets[half:]))
	}
	result := tfproto.Attrs{"T": tfproto.EncodeAttr(tfproto.DataType(tf.Variant)), "index": tfproto.EncodeAttr(int64(0))}
	tfproto.AddNode(graph, "dataset", "_Retval", result, join(datasets))
	return graph.Encode(), nil
}

// Portable drops from a serialized dataset the attributes that only repeat a default, so that an
// older TensorFlow, which may not know them, can read it.
func Portable(dataset []byte) []byte {
	source := tfproto.Read(dataset)
	stripped := tfproto.DropAttrs(source, func(op, name string, value []byte) bool {
		return strings.Contains(op, "Dataset") && slices.ContainsFunc(knownOps()[op].Attrs, func(attr tfproto.AttrDef) bool {
			return attr.Name == name && attr.HasDefault && bytes.Equal(attr.Default, value)
		})
	})
	if source.Err() != nil {
		return dataset // Its reader will say what is wrong.
	}
	return stripped.Encode()
}

// Iterate reads a dataset whose elements have these dtypes. It stops after an error.
// Each element's tensors are closed once they have been yielded.
func Iterate(ctx context.Context, dataset Argument, dtypes []tfproto.DataType) iter.Seq2[[]*tf.Tensor, error] {
	return func(yield func([]*tf.Tensor, error) bool) {
		if err := iterate(ctx, dataset, dtypes, yield); ctx.Err() != nil && err != nil {
			yield(nil, ctx.Err())
		} else if err != nil {
			yield(nil, internal("read the dataset", err))
		}
	}
}

func iterate(ctx context.Context, dataset Argument, dtypes []tfproto.DataType, yield func([]*tf.Tensor, error) bool) error {
	def, graph := tfproto.New(), tf.NewGraph()
	fed := addFedDataset(def, "dataset", dataset)
	attrs := elementAttrs("output_types", dtypes)
	tfproto.AddNode(def, "next", "IteratorGetNext", attrs, "iterator")
	attrs["container"], attrs["shared_name"] = tfproto.EncodeAttr(""), tfproto.EncodeAttr("iterator")
	tfproto.AddNode(def, "start", "MakeIterator", nil, "dataset", tfproto.AddNode(def, "iterator", "IteratorV2", attrs))
	if err := graph.Import(def.Encode(), ""); err != nil {
		return err
	}
	session, err := tf.NewSession(graph, sessionOptions("", true))
	if err != nil {
		return err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	feeds := map[tf.Output]*tf.Tensor{}
	for i, name := range fed {
		feeds[graph.Operation(name).Output(0)] = dataset.Tensors[i]
	}
	if _, err := session.Run(feeds, nil, []*tf.Operation{graph.Operation("start")}); err != nil {
		return err
	}
	for next, more := graph.Operation("next").Outputs(), true; more; {
		element, err := session.Run(nil, next, nil)
		if errors.Is(err, tf.OutOfRange) {
			return nil
		}
		if err != nil {
			return err
		}
		more = yield(element, nil)
		Close(element)
	}
	return nil
}
