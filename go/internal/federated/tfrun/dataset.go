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

	"github.com/tfplasma/tfplasma/go/internal/federated/datasetgraph"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

func (a Argument) dtypes() (dtypes []tfproto.DataType) {
	for _, tensor := range a.Tensors {
		dtypes = append(dtypes, tfproto.DataType(tensor.DataType()))
	}
	return dtypes
}

// addFedDataset adds to a graph the dataset that an argument stands for. It returns the names of the placeholders
// to which the argument's tensors must be fed.
func addFedDataset(graph *tfproto.Message, name string, argument Argument) (feeds []string) {
	dtypes := []tfproto.DataType{tfproto.DataType(tf.String)}
	if argument.Sliced {
		dtypes = argument.dtypes()
	}
	for i, dtype := range dtypes {
		attrs := tfproto.Attrs{"dtype": tfproto.EncodeAttr(dtype)}
		feeds = append(feeds, tfproto.AddNode(graph, fmt.Sprint(name, "/tfplasma_feed_", i), "Placeholder", attrs))
	}
	if argument.Sliced {
		datasetgraph.AddRows(graph, name, feeds, dtypes, argument.Batch)
	} else {
		tfproto.AddNode(graph, name, "DatasetFromGraph", nil, feeds...)
	}
	return feeds
}

// Portable drops from a serialized dataset the attributes that only repeat a default, so that an
// older TensorFlow, which may not know them, can read it.
func Portable(dataset []byte) []byte {
	source := tfproto.Read(dataset)
	stripped := tfproto.DropAttrs(source, func(op, name string, value []byte) bool {
		isDefault := func(attr tfproto.AttrDef) bool {
			return attr.Name == name && attr.HasDefault && bytes.Equal(attr.Default, value)
		}
		return strings.Contains(op, "Dataset") && slices.ContainsFunc(knownOps()[op].Attrs, isDefault)
	})
	if source.Err() != nil {
		return dataset // The graph is malformed, and whoever loads it will report that.
	}
	return stripped.Encode()
}

// Iterate yields the tensors of each element of a dataset, which must have these dtypes. It closes them when the
// loop's body returns. If it yields an error, which is Internal or that of ctx, it then stops.
func Iterate(ctx context.Context, dataset Argument, dtypes []tfproto.DataType) iter.Seq2[[]*tf.Tensor, error] {
	return func(yield func([]*tf.Tensor, error) bool) {
		if err := iterate(ctx, dataset, dtypes, yield); ctx.Err() != nil && err != nil {
			yield(nil, ctx.Err())
		} else if err != nil {
			yield(nil, internalError("read the dataset", err))
		}
	}
}

func iterate(
	ctx context.Context, dataset Argument, dtypes []tfproto.DataType, yield func([]*tf.Tensor, error) bool,
) error {
	def, graph := tfproto.New(), tf.NewGraph()
	fed := addFedDataset(def, "dataset", dataset)
	attrs := datasetgraph.ElementAttrs("output_types", dtypes)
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
