//go:build cgo

package federated

import (
	"context"
	"errors"

	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// StackConfig describes the executors of this process. All its fields are optional.
type StackConfig struct {
	// ServerDevice is the server's device, and the clients take ClientDevices in turn. Work with no placement has
	// no device. Participants that have the same device, or none, share one executor.
	ServerDevice  string
	ClientDevices []string
	// Store and Concurrency are passed to each leaf in its TensorFlowConfig.
	Store       *plasma.Client
	Concurrency int
	// Data is the backend that resolves [Data] values. With a Store, the default is NewStoreBackend.
	Data DataBackend
	// Caching puts a caching executor over each leaf.
	Caching bool
	// NoResolving leaves out the resolving executors of each device, which then cannot take lambdas.
	NoResolving bool
	// Leaf makes the executor at the bottom of each device's stack. The default is NewTensorFlowExecutor.
	Leaf func(TensorFlowConfig) (Executor, error)
}

// onDevice builds the part of the stack that runs on one device, below the federating executor.
func (c StackConfig) onDevice(device string) (Executor, error) {
	if c.Leaf == nil {
		c.Leaf = NewTensorFlowExecutor
	}
	if c.Data == nil && c.Store != nil {
		c.Data = NewStoreBackend(c.Store)
	}
	resolve := NewResolvingExecutor
	if c.NoResolving {
		resolve = func(child Executor) Executor { return child }
	}
	stack, err := c.Leaf(TensorFlowConfig{device, c.Store, c.Concurrency})
	if err != nil {
		return nil, err
	}
	if c.Caching {
		stack = NewCachingExecutor(stack)
	}
	if stack = NewSequenceExecutor(resolve(stack)); c.Data != nil {
		stack = NewDataExecutor(stack, c.Data)
	}
	return resolve(stack), nil
}

// NewUnplacedFactory returns a factory of stacks that know nothing of placements. Asking it for an executor with
// any cardinalities fails with tf.InvalidArgument.
func NewUnplacedFactory(config StackConfig) *Factory {
	return NewFactory(func(_ context.Context, cardinalities Cardinalities) (Executor, error) {
		if len(cardinalities) > 0 {
			return nil, tf.InvalidArgument.Errorf("an unplaced executor takes no cardinalities, not %v", cardinalities)
		}
		return config.onDevice("")
	})
}

// NewLocalFactory returns a factory of whole stacks, with the server and all clients in this process. An error in
// config, such as an unknown device, is reported when the factory first builds an executor.
func NewLocalFactory(config StackConfig) *Factory {
	return NewFactory(func(_ context.Context, cardinalities Cardinalities) (Executor, error) {
		devices := append([]string{"", config.ServerDevice}, make([]string, cardinalities[AtClients])...)
		for i := range devices[2:] {
			if len(config.ClientDevices) > 0 {
				devices[2+i] = config.ClientDevices[i%len(config.ClientDevices)]
			}
		}
		stacks := map[string]Executor{}
		children, err := fallible.Map(devices, func(_ int, device string) (Executor, error) {
			if stacks[device] == nil {
				stack, err := config.onDevice(device)
				if err != nil {
					return nil, err
				}
				stacks[device] = stack
			}
			return stacks[device], nil
		})
		if err != nil {
			for _, stack := range stacks {
				err = errors.Join(err, stack.Close())
			}
			return nil, err
		}
		return NewResolvingExecutor(NewFederatingExecutor(children[0], children[1], children[2:]...)), nil
	})
}
