// Package datasetgraph writes the TensorFlow graphs of datasets whose elements are the rows of some tensors. It
// only writes messages, and so needs no cgo.
package datasetgraph

import (
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// variant is TensorFlow's dtype for a tensor that stands for a dataset.
const variant tfproto.DataType = 21

// ElementAttrs returns the attributes that give a dataset's elements these dtypes and unknown shapes. Ops differ
// in what they call the attribute of dtypes, so typesName says.
func ElementAttrs(typesName string, dtypes []tfproto.DataType) tfproto.Attrs {
	return tfproto.Attrs{
		typesName:       tfproto.ListAttr(dtypes),
		"output_shapes": tfproto.ListAttr(make([]tfproto.Shape, len(dtypes))),
	}
}

func addScalar[T plasma.Scalar](graph *tfproto.Message, name string, value T) string {
	// This cannot fail, because one value always makes a scalar.
	tensor, _ := plasma.NewTensor([]T{value})
	return tfproto.AddConst(graph, name, tfproto.DataType(tensor.DType()), nil, tensor.Bytes(), nil)
}

// AddRows adds to a graph the dataset of the rows of the named columns, in batches unless batch is 0. It gives the
// dataset's node this name, and returns the name.
func AddRows(graph *tfproto.Message, name string, columns []string, dtypes []tfproto.DataType, batch int64) string {
	attrs := ElementAttrs("Toutput_types", dtypes)
	if batch == 0 {
		return tfproto.AddNode(graph, name, "TensorSliceDataset", attrs, columns...)
	}
	return tfproto.AddNode(graph, name, "BatchDatasetV2", ElementAttrs("output_types", dtypes),
		tfproto.AddNode(graph, name+"/tfplasma_rows", "TensorSliceDataset", attrs, columns...),
		addScalar(graph, name+"/tfplasma_batch", batch), addScalar(graph, name+"/tfplasma_drop_remainder", false))
}

// Serialize returns the graph of a dataset that yields each table's rows in turn, in batches unless batch is 0. A
// table is a list of columns. There must be at least one table, and all must have the same dtypes. Serialize fails
// if the strings of a column are malformed.
func Serialize(tables [][]plasma.Tensor, batch int64) ([]byte, error) {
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
					return nil, tfcode.InvalidArgument.Errorf("%w", err)
				}
				content = nil
			}
			dtypes[j] = tfproto.DataType(column.DType())
			name := fmt.Sprintf("table_%d/column_%d", i, j)
			columns[j] = tfproto.AddConst(graph, name, dtypes[j], column.Shape(), content, texts)
		}
		datasets = append(datasets, AddRows(graph, fmt.Sprint("table_", i), columns, dtypes, batch))
	}
	// The tables are joined as a balanced tree, because TensorFlow recurses through the tree for each element.
	var join func(datasets []string) string
	join = func(datasets []string) string {
		if len(datasets) == 1 {
			return datasets[0]
		}
		half := len(datasets) / 2
		first, second := join(datasets[:half]), join(datasets[half:])
		attrs := ElementAttrs("output_types", dtypes)
		return tfproto.AddNode(graph, datasets[half]+"/joined", "ConcatenateDataset", attrs, first, second)
	}
	result := tfproto.Attrs{"T": tfproto.EncodeAttr(variant), "index": tfproto.EncodeAttr(int64(0))}
	tfproto.AddNode(graph, "dataset", "_Retval", result, join(datasets))
	return graph.Encode(), nil
}
