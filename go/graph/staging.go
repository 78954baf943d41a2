//go:build cgo

package graph

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// StagingConfig describes a staging area. All that share one must agree on it.
type StagingConfig struct {
	Home Home
	// Name shares the area with every other user of that name in the same home. An area without a name
	// is private to each session, and ends with it.
	Name       string
	Components []Component
	// Capacity limits the number of elements, and MemoryLimit their bytes. Zero means no limit.
	Capacity, MemoryLimit int64
	// Producers is how many writers will join the area, from Python or package plasma. The area closes
	// when they have all finished. It needs a Home in a store.
	Producers int64
	// Timeout limits each wait of this graph's operations. Zero means no limit. It needs a Home in a store.
	Timeout time.Duration
}

// A StagingArea is a first-in, first-out queue of tuples of tensors.
//
// An operation that waits takes no thread, and ends if its run is cancelled, so one step can both put and
// get. That does not hold for an area in a session if the graph is run by another binding or on a remote
// Target, because TensorFlow's own kernels block their thread.
type StagingArea struct {
	anchor
	config StagingConfig
	stored []Component // The components in the order in which the home keeps them.
	order  []int       // order[i] is the position of stored[i] in config.Components.
}

// NewStagingArea declares a staging area on the scope's device, and returns it. It leaves
// tf.InvalidArgument in the scope if config has no components or a negative limit, and tf.Unimplemented
// if an area in a session has a Timeout or Producers.
func NewStagingArea(scope *op.Scope, config StagingConfig) *StagingArea {
	config.Components = slices.Clone(config.Components)
	a := &StagingArea{config: config, order: make([]int, len(config.Components))}
	for i := range a.order {
		a.order[i] = i
	}
	if !config.Home.session { // The store keeps named components sorted, as tf.nest does.
		slices.SortStableFunc(a.order, func(i, j int) int {
			return strings.Compare(config.Components[i].Name, config.Components[j].Name)
		})
	}
	a.stored = collect(a.order, func(i int) Component { return config.Components[i] })
	switch {
	case len(config.Components) == 0:
		refuse(scope, "StagingArea", "it needs at least one component")
	case min(config.Capacity, config.MemoryLimit, config.Producers) < 0:
		refuse(scope, "StagingArea", "Capacity, MemoryLimit or Producers is less than minimum 0")
	case config.Home.session && (config.Timeout != 0 || config.Producers != 0):
		needsStore(scope, "a StagingArea with a Timeout or Producers")
	case config.Home.session:
		a.root = op.NoOp(scope.SubScope("StagingArea_root"))
	default:
		var names []string
		if a.stored[len(a.stored)-1].Name != "" {
			names = collect(a.stored, func(c Component) string { return c.Name })
		}
		a.root = addPlasmaOp(scope, "PlasmaStagingArea", attrs{
			"component_types": dtypesOf(a.stored), "shapes": shapesOf(a.stored), "names": names,
			"capacity": config.Capacity, "memory_limit": config.MemoryLimit, "producers": config.Producers,
			"queue_name": config.Name, socketAttr: config.Home.socket,
		})
	}
	return a
}

func (a *StagingArea) sessionAttrs() attrs {
	return attrs{
		"dtypes": dtypesOf(a.stored), "capacity": a.config.Capacity, "memory_limit": a.config.MemoryLimit,
		"shared_name": cmp.Or(a.config.Name, a.root.Name()),
	}
}

func (a *StagingArea) storeAttrs(timeout time.Duration) attrs {
	return attrs{"dtypes": dtypesOf(a.stored), "timeout_ms": milliseconds(timeout)}
}

// Put returns an operation that waits for room, and then adds an element with a value for each
// component. Values that do not fit the components leave tf.InvalidArgument in the scope. A run fails
// with tf.ResourceExhausted if the element alone exceeds MemoryLimit.
func (a *StagingArea) Put(scope *op.Scope, values ...tf.Output) *tf.Operation {
	if len(values) != len(a.stored) {
		refuse(scope, "StagingArea.Put", "Unexpected number of inputs %d vs %d", len(values), len(a.stored))
		return nil
	}
	for i, component := range a.config.Components {
		checkValue(scope, "StagingArea.Put", values[i], component.DType, component.Shape)
	}
	inputs := tf.OutputList(collect(a.order, func(i int) tf.Output { return values[i] }))
	if a.config.Home.session {
		return a.add(scope, "Stage", a.sessionAttrs(), inputs)
	}
	return a.add(scope, "PlasmaStage", a.storeAttrs(a.config.Timeout), a.handle(), a.noProducer(scope), inputs)
}

// Get adds an operation that waits for the oldest element and removes it, and returns an output for each
// component. In a store, a run fails with tf.DeadlineExceeded after the Timeout, and with tf.OutOfRange
// once the area is closed and empty.
func (a *StagingArea) Get(scope *op.Scope) []tf.Output {
	return a.element(scope, a.unstage(scope, a.config.Timeout))
}

func (a *StagingArea) unstage(scope *op.Scope, timeout time.Duration) *tf.Operation {
	if a.config.Home.session {
		return a.add(scope, "Unstage", a.sessionAttrs())
	}
	return a.add(scope, "PlasmaUnstage", a.storeAttrs(timeout), a.handle())
}

// Peek is like Get, but waits until there is an element at index, an int32 scalar, and leaves it there.
// The oldest element has index 0.
func (a *StagingArea) Peek(scope *op.Scope, index tf.Output) []tf.Output {
	if a.config.Home.session {
		return a.element(scope, a.add(scope, "StagePeek", a.sessionAttrs(), index))
	}
	return a.element(scope, a.add(scope, "PlasmaStagePeek", a.storeAttrs(a.config.Timeout), a.handle(), index))
}

func (a *StagingArea) element(scope *op.Scope, taken *tf.Operation) []tf.Output {
	values := make([]tf.Output, len(a.stored))
	for i, value := range padded(taken, len(values)) {
		setShape(scope, value, a.stored[i].Shape)
		values[a.order[i]] = value
	}
	return a.toCaller(scope, values)
}

// Size returns an int32 scalar with the number of elements.
func (a *StagingArea) Size(scope *op.Scope) tf.Output {
	if a.config.Home.session {
		return a.add(scope, "StageSize", a.sessionAttrs()).Output(0)
	}
	return a.storeSize(scope, false)
}

// Clear returns an operation that drops all the elements.
func (a *StagingArea) Clear(scope *op.Scope) *tf.Operation {
	if a.config.Home.session {
		return a.add(scope, "StageClear", a.sessionAttrs())
	}
	return a.control(scope, "clear")
}

// Close returns an operation that makes the area refuse further puts. Readers get what is left, and
// then tf.OutOfRange. For an area in a session, it leaves tf.Unimplemented in the scope.
func (a *StagingArea) Close(scope *op.Scope) *tf.Operation {
	if a.config.Home.session {
		needsStore(scope, "StagingArea.Close")
	}
	return a.control(scope, "close")
}
