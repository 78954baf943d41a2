//go:build cgo

package federated

import (
	"context"
	"errors"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// StackConfig describes the executors of this process. All its fields are optional.
type StackConfig struct {
	// ServerDevice is the server's. The clients take ClientDevices in turn, and unplaced work has no
	// device. Participants with the same device, or none, share one executor.
	ServerDevice  string
	ClientDevices []string
	// Store and Concurrency are those of TensorFlowConfig.
	Store       *plasma.Client
	Concurrency int
	// Data resolves Data. With a Store, the default is NewStoreBackend.
	Data DataBackend
	// Caching puts a caching executor over each leaf.
	Caching bool
	// NoResolving leaves out the resolving executors of each device, which then cannot take lambdas.
	NoResolving bool
	// Leaf makes the executor at the bottom. The default is NewTensorFlowExecutor.
	Leaf func(TensorFlowConfig) (Executor, error)
}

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

// NewUnplacedFactory builds a stack that knows nothing of placements, and so takes no cardinalities.
func NewUnplacedFactory(config StackConfig) *Factory {
	return NewFactory(func(_ context.Context, cardinalities Cardinalities) (Executor, error) {
		if len(cardinalities) > 0 {
			return nil, invalid("an unplaced executor takes no cardinalities, not %v", cardinalities)
		}
		return config.onDevice("")
	})
}

// NewLocalFactory builds the whole stack, with the server and all clients in this process.
func NewLocalFactory(config StackConfig) *Factory {
	return NewFactory(func(_ context.Context, cardinalities Cardinalities) (Executor, error) {
		devices := append([]string{"", config.ServerDevice}, make([]string, cardinalities[AtClients])...)
		for i := range devices[2:] {
			if len(config.ClientDevices) > 0 {
				devices[2+i] = config.ClientDevices[i%len(config.ClientDevices)]
			}
		}
		stacks := map[string]Executor{}
		children, err := convert(devices, func(_ int, device string) (Executor, error) {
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
