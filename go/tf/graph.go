package tf

// #include "shim.h"
import "C"

import (
	"io"
	"runtime"
	"unsafe"
)

// A Graph is a computation. Operations can be added to it at any time, but never removed.
type Graph struct{ c *C.TF_Graph }

// NewGraph returns an empty graph.
func NewGraph() *Graph {
	g := &Graph{C.TF_NewGraph()}
	runtime.AddCleanup(g, func(c *C.TF_Graph) { C.TF_DeleteGraph(c) }, g.c)
	return g
}

func (g *Graph) check() error {
	if g == nil || g.c == nil {
		return invalid("the graph is nil, or was not made by NewGraph")
	}
	return nil
}

// WriteTo writes the graph to w as a serialized tensorflow.GraphDef, and returns how many bytes it
// wrote. It fails if the graph is too large to serialize, or with w's error.
func (g *Graph) WriteTo(w io.Writer) (int64, error) {
	if err := g.check(); err != nil {
		return 0, err
	}
	if w == nil {
		return 0, invalid("the writer is nil")
	}
	defer runtime.KeepAlive(g)
	def, err := readBuffer(func(def *C.TF_Buffer, status *C.TF_Status) { C.TF_GraphToGraphDef(g.c, def, status) })
	if err != nil {
		return 0, err
	}
	count, err := w.Write(def)
	return int64(count), err
}

// GraphImportOptions says how to import a GraphDef into a graph.
type GraphImportOptions struct {
	// Prefix, and a slash, go before the name of each imported operation.
	Prefix string
	// Device is given to imported operations that name none.
	Device string

	mappings []inputMapping
}

type inputMapping struct {
	name        string
	index       int
	replacement Output
}

// AddInputMapping makes imported operations read dst wherever they read output srcIndex of src.
func (o *GraphImportOptions) AddInputMapping(src string, srcIndex int, dst Output) {
	o.mappings = append(o.mappings, inputMapping{src, srcIndex, dst})
}

// Import adds the operations of def, a serialized tensorflow.GraphDef, with prefix before their names.
// It fails as ImportWithOptions does.
func (g *Graph) Import(def []byte, prefix string) error {
	return g.ImportWithOptions(def, GraphImportOptions{Prefix: prefix})
}

// ImportWithOptions adds all the operations of def, a serialized tensorflow.GraphDef, or else none.
// It fails if def cannot be parsed, uses an op that is not loaded, or has a name that is taken.
func (g *Graph) ImportWithOptions(def []byte, options GraphImportOptions) error {
	if err := g.check(); err != nil {
		return err
	}
	defer runtime.KeepAlive(g)
	var texts cStrings
	defer texts.free()
	cOptions := C.TF_NewImportGraphDefOptions()
	defer C.TF_DeleteImportGraphDefOptions(cOptions)
	C.TF_ImportGraphDefOptionsSetPrefix(cOptions, texts.add("the prefix", options.Prefix))
	C.TF_ImportGraphDefOptionsSetDefaultDevice(cOptions, texts.add("the device", options.Device))
	for _, mapping := range options.mappings {
		if err := g.checkOutput(mapping.replacement); err != nil {
			return invalid("the mapping of %q: %w", mapping.name, err)
		}
		name := texts.add("the mapped input", mapping.name)
		C.TF_ImportGraphDefOptionsAddInputMapping(cOptions, name, C.int(mapping.index), mapping.replacement.c())
	}
	if texts.err != nil {
		return texts.err
	}
	buffer := C.TF_NewBufferFromString(cBytes(def))
	defer C.TF_DeleteBuffer(buffer)
	return call(func(status *C.TF_Status) { C.TF_GraphImportGraphDef(g.c, buffer, cOptions, status) })
}

// Operation returns the operation with that name, or nil if there is none.
func (g *Graph) Operation(name string) *Operation {
	var texts cStrings
	defer texts.free()
	cName := texts.add("the name", name)
	if g.check() != nil || texts.err != nil {
		return nil
	}
	if c := C.TF_GraphOperationByName(g.c, cName); c != nil {
		return &Operation{c, g}
	}
	return nil
}

// Operations returns all the graph's operations.
func (g *Graph) Operations() (all []Operation) {
	if g.check() != nil {
		return nil
	}
	var position C.size_t
	for c := C.TF_GraphNextOperation(g.c, &position); c != nil; c = C.TF_GraphNextOperation(g.c, &position) {
		all = append(all, Operation{c, g})
	}
	return all
}

// An OpSpec describes an operation to add.
type OpSpec struct {
	// Type is the op's name, such as "MatMul".
	Type string
	// Name must be new in the graph. It defaults to Type.
	Name string
	// Input has an Output or an OutputList for each input of the op.
	Input []Input
	// Attrs values are a string, int64, float32, bool, DataType, *Tensor, *Func or Shape, or a slice of one.
	Attrs map[string]any
	// ControlDependencies run before this operation.
	ControlDependencies []*Operation
	// Device names a device, such as "/gpu:0". If it is empty, TensorFlow chooses.
	Device string
}

// AddOperation adds the operation that args describes, and returns it. It fails, and does not add it, if
// the type is unknown, the name is taken, or an input or attribute does not fit the op.
func (g *Graph) AddOperation(args OpSpec) (*Operation, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	if args.Name == "" {
		args.Name = args.Type
	}
	c, err := g.add(args)
	if err != nil {
		return nil, CodeOf(err).Errorf("cannot add operation %q of type %q: %w", args.Name, args.Type, err)
	}
	return &Operation{c, g}, nil
}

func (g *Graph) add(spec OpSpec) (added *C.TF_Operation, err error) {
	if err := g.checkEdges(spec); err != nil {
		return nil, err
	}
	var texts cStrings
	defer texts.free()
	opType := texts.add("the type", spec.Type)
	name := texts.add("the name", spec.Name)
	device := texts.add("the device", spec.Device)
	attrs, err := encodeAttrs(spec.Attrs, &texts)
	if err != nil {
		return nil, err
	}
	if texts.err != nil {
		return nil, texts.err
	}
	if err := g.addFuncs(spec.Attrs); err != nil {
		return nil, err
	}
	description := C.TF_NewOperation(g.c, opType, name)
	C.TF_SetDevice(description, device)
	for _, input := range spec.Input {
		if list, ok := input.(OutputList); ok {
			C.TF_AddInputList(description, unsafe.SliceData(cOutputs(list)), C.int(len(list)))
		} else {
			C.TF_AddInput(description, input.outputs()[0].c())
		}
	}
	for _, dependency := range spec.ControlDependencies {
		C.TF_AddControlInput(description, dependency.c)
	}
	for _, attr := range attrs {
		if err := call(func(status *C.TF_Status) { attr.set(description, status) }); err != nil {
			C.tfgo_abandon(description)
			return nil, err
		}
	}
	err = call(func(status *C.TF_Status) { added = C.TF_FinishOperation(description, status) })
	return added, err
}

func (g *Graph) checkEdges(spec OpSpec) error {
	for i, input := range spec.Input {
		switch input.(type) {
		case Output, OutputList:
		default:
			return invalid("input %d is %T, not an Output or an OutputList", i, input)
		}
		for _, output := range input.outputs() {
			if err := g.checkOutput(output); err != nil {
				return invalid("input %d: %w", i, err)
			}
		}
	}
	for i, dependency := range spec.ControlDependencies {
		if err := g.checkOperation(dependency); err != nil {
			return invalid("control dependency %d: %w", i, err)
		}
	}
	return nil
}

func (g *Graph) checkOperation(op *Operation) error {
	if err := op.check(); err != nil {
		return err
	}
	if op.graph.c != g.c {
		return invalid("operation %q belongs to another graph", op.Name())
	}
	return nil
}

func (g *Graph) checkOutput(output Output) error {
	if err := g.checkOperation(output.Op); err != nil {
		return err
	}
	return output.check()
}

// checkOutputs checks each of the outputs. what is the word for one of them in an error.
func (g *Graph) checkOutputs(what string, outputs []Output) error {
	for i, output := range outputs {
		if err := g.checkOutput(output); err != nil {
			return invalid("%s %d: %w", what, i, err)
		}
	}
	return nil
}

func (g *Graph) output(c C.TF_Output) Output { return Output{&Operation{c.oper, g}, int(c.index)} }
