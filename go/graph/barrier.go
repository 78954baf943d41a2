//go:build cgo

package graph

import (
	"maps"
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// BarrierConfig describes a barrier. Its fields mean what those of StagingConfig do. A component with no
// shape is a scalar.
type BarrierConfig struct {
	Home       Home
	Name       string
	Components []Component
	Producers  int64
	Timeout    time.Duration
	// Expiry drops each key that is still incomplete this long after its first insert. With 0, none is dropped. With
	// an expiry, runs fail with tf.NotFound once the barrier is deleted or its store restarts.
	Expiry time.Duration
}

// A Barrier collects the components of elements by key, and hands out those that have them all.
type Barrier struct {
	anchor
	config BarrierConfig
}

// A Batch is elements that were taken from a barrier. Each tensor has a row for each key.
type Batch struct {
	// Indices are int64, and order the elements by when their keys first came.
	Indices tf.Output
	Keys    tf.Output
	// Values has a tensor for each component.
	Values []tf.Output
}

// NewBarrier declares a barrier on the CPU of the scope's process, and returns it. It leaves
// tf.InvalidArgument in the scope for a shape that is empty or not fully defined or for a negative Expiry, and
// tf.Unimplemented if a barrier in a session has a Timeout, Producers or an Expiry.
func NewBarrier(scope *op.Scope, config BarrierConfig) *Barrier {
	scope = onHost(scope)
	config.Components = slices.Clone(config.Components)
	for i := range config.Components {
		shape := &config.Components[i].Shape
		sizes, err := shape.ToSlice()
		switch {
		case err != nil:
			*shape = tf.ScalarShape()
		case !shape.IsFullySpecified():
			refuse(scope, "Barrier", "All shapes must be fully defined, but received shape '%v' at index %d", shape, i)
		case slices.Contains(sizes, 0):
			refuse(scope, "Barrier", "Empty tensors are not supported, but received shape '%v' at index %d", shape, i)
		}
	}
	b := &Barrier{config: config}
	attributes := attrs{"component_types": dtypesOf(config.Components), "shapes": shapesOf(config.Components)}
	switch {
	case config.Expiry < 0:
		refuse(scope, "Barrier", "an Expiry cannot be %v", config.Expiry)
	case config.Home.session && (config.Timeout != 0 || config.Producers != 0 || config.Expiry != 0):
		needsStore(scope, "a Barrier with a Timeout, Producers or an Expiry")
	case config.Home.session:
		attributes["shared_name"] = config.Name
		b.root = scope.AddOperation(tf.OpSpec{Type: "Barrier", Attrs: attributes})
	default:
		attributes["queue_name"], attributes["producers"] = config.Name, config.Producers
		attributes[socketAttr], attributes["expiry_ms"] = config.Home.socket, max(milliseconds(config.Expiry), 0)
		b.root = addPlasmaOp(scope, "PlasmaBarrier", attributes)
	}
	return b
}

// batchShape is the shape of one component's values for rows keys.
func batchShape(rows int64, component Component) tf.Shape {
	sizes, _ := component.Shape.ToSlice() // NewBarrier made sure that the rank is known.
	return tf.MakeShape(append([]int64{rows}, sizes...)...)
}

func (b *Barrier) component(scope *op.Scope, index int) Component {
	if index < 0 || index >= len(b.config.Components) {
		refuse(scope, "Barrier.InsertMany", "The component ID is out of range: %d of %d",
			index, len(b.config.Components))
		return Component{}
	}
	return b.config.Components[index]
}

// InsertMany returns an operation that gives each of the keys, a string vector, its row of values as the
// component with this index. Values that do not fit the component leave tf.InvalidArgument in the scope.
// A run fails with that code if a key has the component already, and with tf.Cancelled if the barrier is
// closed and a key is new.
func (b *Barrier) InsertMany(scope *op.Scope, component int, keys, values tf.Output) *tf.Operation {
	declared := b.component(scope, component)
	checkValue(scope, "Barrier.InsertMany", keys, tf.String, tf.MakeShape(-1))
	checkValue(scope, "Barrier.InsertMany", values, declared.DType, batchShape(keys.Shape().Size(0), declared))
	attributes := attrs{"component_index": int64(component)}
	if b.config.Home.session {
		return b.add(scope, "BarrierInsertMany", attributes, b.handle(), keys, values)
	}
	attributes["timeout_ms"] = milliseconds(b.config.Timeout)
	return b.add(scope, "PlasmaBarrierInsertMany", attributes, b.handle(), b.noProducer(scope), keys, values)
}

// TakeMany returns the outputs of an operation that waits for count complete keys, an int32 scalar, and
// removes them. Once the barrier is closed, allowSmallBatch takes those that are complete at that moment,
// as in TensorFlow. A take that cannot be filled fails with tf.OutOfRange.
func (b *Barrier) TakeMany(scope *op.Scope, count tf.Output, allowSmallBatch bool) Batch {
	batch, _ := b.take(scope, count, allowSmallBatch, attrs{})
	return batch
}

// TakeUpTo returns the outputs of an operation that waits for one complete key, and removes as many as are complete,
// up to most, an int32 scalar. A run fails with tf.OutOfRange once the barrier is closed and has no key left. A barrier
// in a session leaves tf.Unimplemented in the scope.
func (b *Barrier) TakeUpTo(scope *op.Scope, most tf.Output) Batch {
	if b.config.Home.session {
		needsStore(scope, "Barrier.TakeUpTo")
	}
	batch, _ := b.take(scope, most, true, attrs{"up_to": true})
	return batch
}

// Remove drops the keys, a string vector, whether or not they are complete. Its result is how many of them the barrier
// had, as an int32 scalar. A barrier in a session leaves tf.Unimplemented in the scope.
func (b *Barrier) Remove(scope *op.Scope, keys tf.Output) tf.Output {
	if b.config.Home.session {
		needsStore(scope, "Barrier.Remove")
	}
	checkValue(scope, "Barrier.Remove", keys, tf.String, tf.MakeShape(-1))
	return b.add(scope, "PlasmaBarrierRemove", attrs{}, b.handle(), keys).Output(0)
}

// take adds storeAttrs to the operation if the barrier is in a store.
func (b *Barrier) take(
	scope *op.Scope, count tf.Output, allowSmallBatch bool, storeAttrs attrs,
) (Batch, *tf.Operation) {
	rows, known := constantCount(count)
	if known && rows < 0 {
		refuse(scope, "Barrier.TakeMany", "cannot take %d elements", rows)
	}
	if !known || allowSmallBatch {
		rows = -1
	}
	opType := "BarrierTakeMany"
	attributes := attrs{"component_types": dtypesOf(b.config.Components), "allow_small_batch": allowSmallBatch}
	if !b.config.Home.session {
		opType, attributes["timeout_ms"] = "PlasmaBarrierTakeMany", milliseconds(b.config.Timeout)
		maps.Copy(attributes, storeAttrs)
	}
	taken := b.add(scope, opType, attributes, b.handle(), count)
	outputs := padded(taken, 2+len(b.config.Components))
	scalar := Component{Shape: tf.ScalarShape()}
	for i, component := range slices.Concat([]Component{scalar, scalar}, b.config.Components) {
		setShape(scope, outputs[i], batchShape(rows, component))
	}
	return Batch{outputs[0], outputs[1], b.toCaller(scope, outputs[2:])}, taken
}

func constantCount(count tf.Output) (int64, bool) {
	if count.Op.Type() != "Const" {
		return 0, false
	}
	attribute, _ := count.Op.Attr("value")
	tensor, _ := attribute.(*tf.Tensor)
	defer tensor.Close()
	value, ok := tensor.Value().(int32)
	return int64(value), ok
}

// Close returns an operation that refuses new keys, and lets incomplete ones finish. With cancel it drops
// those too. A run fails with tf.Cancelled if the barrier was closed already.
func (b *Barrier) Close(scope *op.Scope, cancel bool) *tf.Operation {
	switch {
	case b.config.Home.session:
		return b.add(scope, "BarrierClose", attrs{"cancel_pending_enqueues": cancel}, b.handle())
	case cancel:
		return b.control(scope, "close_and_cancel")
	}
	return b.control(scope, "close")
}

// ReadySize counts the complete elements, as an int32 scalar.
func (b *Barrier) ReadySize(scope *op.Scope) tf.Output {
	if b.config.Home.session {
		return b.add(scope, "BarrierReadySize", attrs{}, b.handle()).Output(0)
	}
	return b.storeSize(scope, false)
}

// IncompleteSize counts the keys that lack a component, as an int32 scalar.
func (b *Barrier) IncompleteSize(scope *op.Scope) tf.Output {
	if b.config.Home.session {
		return b.add(scope, "BarrierIncompleteSize", attrs{}, b.handle()).Output(0)
	}
	return b.storeSize(scope, true)
}
