//go:build cgo

package main

import (
	"context"
	"fmt"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// A model is a SavedModel whose graph was extended to write its output to the store.
type model struct {
	session        *tf.Session
	input, replyTo tf.Output
	publish        *tf.Operation
}

func loadModel(path, socket string) (*model, error) {
	saved, err := tf.LoadSavedModel(path, []string{"serve"}, nil)
	if err != nil {
		return nil, err
	}
	signature := saved.Signatures["serving_default"]
	input, err := only(saved.Graph, signature.Inputs)
	if err != nil {
		return nil, fmt.Errorf("the model's inputs: %w", err)
	}
	output, err := only(saved.Graph, signature.Outputs)
	if err != nil {
		return nil, fmt.Errorf("the model's outputs: %w", err)
	}
	scope := op.NewScopeWithGraph(saved.Graph)
	replyTo := graph.IDPlaceholder(scope)
	publish := graph.TensorToPlasma(scope, []tf.Output{output}, replyTo, graph.WriteOptions{Socket: socket, Pin: true})
	return &model{saved.Session, input, replyTo, publish}, scope.Err()
}

func only(g *tf.Graph, tensors map[string]tf.TensorInfo) (tf.Output, error) {
	for _, info := range tensors {
		if len(tensors) == 1 {
			return g.Output(info.Name)
		}
	}
	return tf.Output{}, fmt.Errorf("there must be one, not %d", len(tensors))
}

// predict runs the model on the batch where it lies in the store.
func (m *model) predict(ctx context.Context, batch plasma.Tensor, replyTo plasma.ObjectID) error {
	input, err := tf.FromPlasma(batch)
	if err != nil {
		return err
	}
	defer input.Close()
	id, err := graph.IDTensor(replyTo)
	if err != nil {
		return err
	}
	defer id.Close()
	_, err = m.session.RunContext(ctx, map[tf.Output]*tf.Tensor{m.input: input, m.replyTo: id}, nil, []*tf.Operation{m.publish})
	return err
}
