package tf

// #include "shim.h"
import "C"

import (
	"fmt"
	"runtime"
)

// An Operation is a node of a graph. The methods of a nil one return zero values or errors.
type Operation struct {
	c     *C.TF_Operation
	graph *Graph // It owns c.
}

func (op *Operation) exists() bool { return op != nil && op.c != nil }

// property returns what read finds in an operation, or the zero value for a nil one. It keeps the graph
// alive meanwhile.
func property[V any](op *Operation, read func(*C.TF_Operation) V) (value V) {
	if op.exists() {
		value = read(op.c)
		runtime.KeepAlive(op.graph)
	}
	return value
}

// Name returns the operation's name, which no other in its graph has.
func (op *Operation) Name() string {
	return property(op, func(c *C.TF_Operation) string { return C.GoString(C.TF_OperationName(c)) })
}

// Type returns the name of the operation's op, such as "MatMul".
func (op *Operation) Type() string {
	return property(op, func(c *C.TF_Operation) string { return C.GoString(C.TF_OperationOpType(c)) })
}

// Device returns the device that was asked for, which may be empty.
func (op *Operation) Device() string {
	return property(op, func(c *C.TF_Operation) string { return C.GoString(C.TF_OperationDevice(c)) })
}

// NumInputs returns how many tensors the operation reads.
func (op *Operation) NumInputs() int {
	return property(op, func(c *C.TF_Operation) int { return int(C.TF_OperationNumInputs(c)) })
}

// NumOutputs returns how many tensors the operation makes.
func (op *Operation) NumOutputs() int {
	return property(op, func(c *C.TF_Operation) int { return int(C.TF_OperationNumOutputs(c)) })
}

// Output returns the operation's i-th result. The index is checked only when the result is used.
func (op *Operation) Output(i int) Output { return Output{op, i} }

// Outputs returns all the operation's results.
func (op *Operation) Outputs() []Output {
	outputs := make([]Output, op.NumOutputs())
	for i := range outputs {
		outputs[i] = op.Output(i)
	}
	return outputs
}

func (op *Operation) check() error {
	if !op.exists() {
		return invalid("the operation is nil")
	}
	return nil
}

// query calls the C API with the name of one of the operation's outputs or attributes.
func (op *Operation) query(name string, function func(name *C.char, status *C.TF_Status)) error {
	if err := op.check(); err != nil {
		return err
	}
	defer runtime.KeepAlive(op.graph)
	var texts cStrings
	defer texts.free()
	cName := texts.add("the name", name)
	if texts.err != nil {
		return texts.err
	}
	return call(func(status *C.TF_Status) { function(cName, status) })
}

// OutputListSize returns how many tensors are in the output that the op's definition calls by that
// name. It fails with InvalidArgument if the op has no such output.
func (op *Operation) OutputListSize(output string) (size int, err error) {
	err = op.query(output, func(name *C.char, status *C.TF_Status) {
		size = int(C.TF_OperationOutputListLength(op.c, name, status))
	})
	return size, err
}

// An Output is one result of an operation.
type Output struct {
	Op    *Operation
	Index int
}

// An OutputList is the value of an input that takes any number of tensors.
type OutputList []Output

// An Input is an Output or an OutputList.
type Input interface{ outputs() []Output }

func (p Output) outputs() []Output     { return []Output{p} }
func (l OutputList) outputs() []Output { return l }

func (p Output) check() error {
	if err := p.Op.check(); err != nil {
		return err
	}
	if count := p.Op.NumOutputs(); p.Index < 0 || p.Index >= count {
		return invalid("operation %q has %d outputs, and so no output %d", p.Op.Name(), count, p.Index)
	}
	return nil
}

func (p Output) c() C.TF_Output { return C.TF_Output{oper: p.Op.c, index: C.int(p.Index)} }

func cOutputs(outputs []Output) []C.TF_Output {
	converted := make([]C.TF_Output, len(outputs))
	for i, output := range outputs {
		converted[i] = output.c()
	}
	return converted
}

func cOperations(operations []*Operation) []*C.TF_Operation {
	converted := make([]*C.TF_Operation, len(operations))
	for i, operation := range operations {
		converted[i] = operation.c
	}
	return converted
}

// String returns the name by which TensorFlow knows the output, such as "MatMul:0".
func (p Output) String() string { return fmt.Sprintf("%s:%d", p.Op.Name(), p.Index) }

// DataType returns the type of the elements, or 0 if there is no such output.
func (p Output) DataType() DataType {
	if p.check() != nil {
		return 0
	}
	defer runtime.KeepAlive(p.Op.graph)
	return DataType(C.TF_OperationOutputType(p.c()))
}

// Shape returns what the graph knows of the shape.
func (p Output) Shape() (shape Shape) {
	if p.check() != nil {
		return Shape{}
	}
	defer runtime.KeepAlive(p.Op.graph)
	err := call(func(status *C.TF_Status) {
		if rank := C.TF_GraphGetTensorNumDims(p.Op.graph.c, p.c(), status); rank >= 0 {
			shape.dims = make([]int64, rank)
			C.TF_GraphGetTensorShape(p.Op.graph.c, p.c(), cDims(shape.dims), rank, status)
		}
	})
	if err != nil {
		return Shape{}
	}
	return shape
}

// SetShape merges shape into what the graph knows of the output, like Python's set_shape. It fails with
// InvalidArgument if the two contradict each other. Nothing checks the shape at run time.
func (p Output) SetShape(shape Shape) error {
	if err := p.check(); err != nil {
		return err
	}
	if err := shape.check(); err != nil || shape.dims == nil {
		return err
	}
	defer runtime.KeepAlive(p.Op.graph)
	return call(func(status *C.TF_Status) {
		C.TF_GraphSetTensorShape(p.Op.graph.c, p.c(), cDims(shape.dims), C.int(len(shape.dims)), status)
	})
}
