//go:build cgo

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// checkpoints saves and restores variables in TensorFlow's format, which Python's tf.train.load_checkpoint reads.
type checkpoints struct {
	folder                        string
	prefix                        tf.Output
	initializers, savers, loaders []*tf.Operation
}

func newCheckpoints(scope *op.Scope, folder string, variables []variable) *checkpoints {
	scope = scope.SubScope("checkpoints")
	c := &checkpoints{folder: folder, prefix: op.Placeholder(scope, tf.String)}
	var names []string
	var values []tf.Output
	for _, v := range variables {
		names, values = append(names, v.name), append(values, v.value)
		c.initializers = append(c.initializers, op.AssignVariableOp(scope, v.handle, v.initial))
	}
	keys, whole := op.Const(scope, names), op.Const(scope, make([]string, len(names)))
	c.savers = []*tf.Operation{op.SaveV2(scope, c.prefix, keys, whole, values)}
	dtypes := slices.Repeat([]tf.DataType{tf.Float}, len(names))
	for i, restored := range op.RestoreV2(scope, c.prefix, keys, whole, dtypes) {
		c.loaders = append(c.loaders, op.AssignVariableOp(scope, variables[i].handle, restored))
	}
	return c
}

// restoreOrInitialize gives the variables their values, and returns how many epochs those have been trained for.
func (c *checkpoints) restoreOrInitialize(session *tf.Session) (newest int, err error) {
	if err := os.MkdirAll(c.folder, 0o755); err != nil {
		return 0, err
	}
	files, err := os.ReadDir(c.folder)
	if err != nil {
		return 0, err
	}
	for _, file := range files {
		var epoch int
		// TensorFlow names the index last, so a checkpoint that has one is whole.
		if _, err := fmt.Sscanf(file.Name(), "epoch-%d.index\n", &epoch); err == nil {
			newest = max(newest, epoch)
		}
	}
	if newest == 0 {
		_, err = session.Run(nil, nil, c.initializers)
		return 0, err
	}
	fmt.Println("resuming after epoch", newest)
	return newest, c.run(session, c.loaders, newest)
}

func (c *checkpoints) save(session *tf.Session, epoch int) error {
	return c.run(session, c.savers, epoch)
}

func (c *checkpoints) run(session *tf.Session, targets []*tf.Operation, epoch int) error {
	prefix, err := tf.NewTensor(filepath.Join(c.folder, fmt.Sprint("epoch-", epoch)))
	if err != nil {
		return err
	}
	defer prefix.Close()
	_, err = session.Run(map[tf.Output]*tf.Tensor{c.prefix: prefix}, nil, targets)
	return err
}
