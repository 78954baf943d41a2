package tf

// #include "shim.h"
import "C"

import (
	"cmp"
	"runtime"
	"unsafe"
)

// A Func is a graph that other graphs can call. It is the value of an attribute such as the body of a
// While or the function of a MapDataset. A graph gets a copy of it with the first operation that uses it.
type Func struct {
	name string
	// library has serialized tensorflow.FunctionDefs: this function's, and those of all that it may call.
	library [][]byte
}

// Name returns the function's name, which no different function in the same graph may have.
func (f *Func) Name() string {
	if f == nil {
		return ""
	}
	return f.name
}

func (f *Func) check() error {
	if f.Name() == "" {
		return invalid("the function is nil, or was not made by a Graph")
	}
	return nil
}

// AsFunc returns the graph, as it is now, as a function from inputs to outputs. The inputs are usually
// placeholders. It fails with InvalidArgument if the name is empty, if an input or output is not of this
// graph, or if an input is given twice or is one of several outputs of its operation.
func (g *Graph) AsFunc(name string, inputs, outputs []Output) (*Func, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	if name == "" {
		return nil, invalid("a function needs a name")
	}
	defer runtime.KeepAlive(g)
	var texts cStrings
	defer texts.free()
	cName := texts.add("the name", name)
	if err := cmp.Or(texts.err, g.checkOutputs("input", inputs), g.checkOutputs("output", outputs)); err != nil {
		return nil, err
	}
	const allOperations = -1
	var c *C.TF_Function
	err := call(func(status *C.TF_Status) {
		c = C.TF_GraphToFunction(g.c, cName, 0, allOperations, nil,
			C.int(len(inputs)), unsafe.SliceData(cOutputs(inputs)),
			C.int(len(outputs)), unsafe.SliceData(cOutputs(outputs)), nil, nil, nil, status)
	})
	if err != nil {
		return nil, err
	}
	called, err := g.cFunctions()
	funcs, takeErr := takeFuncs(append(called, c))
	if err := cmp.Or(err, takeErr); err != nil {
		return nil, err
	}
	return funcs[len(called)], nil
}

// Functions returns the functions that the graph's operations use or that were imported with them, in no
// particular order. It fails if one is too large to serialize.
func (g *Graph) Functions() ([]*Func, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	all, err := g.cFunctions()
	if err != nil {
		return nil, err
	}
	return takeFuncs(all)
}

// cFunctions returns copies of the graph's functions, which the caller must delete.
func (g *Graph) cFunctions() (all []*C.TF_Function, err error) {
	defer runtime.KeepAlive(g)
	all = make([]*C.TF_Function, C.TF_GraphNumFunctions(g.c))
	err = call(func(status *C.TF_Status) {
		all = all[:C.TF_GraphGetFunctions(g.c, unsafe.SliceData(all), C.int(len(all)), status)]
	})
	return all, err
}

// takeFuncs converts functions that may call each other, and deletes them.
func takeFuncs(all []*C.TF_Function) (funcs []*Func, err error) {
	library := make([][]byte, len(all))
	for i, c := range all {
		if err == nil {
			library[i], err = readBuffer(func(def *C.TF_Buffer, status *C.TF_Status) {
				C.TF_FunctionToFunctionDef(c, def, status)
			})
		}
		funcs = append(funcs, &Func{C.GoString(C.TF_FunctionName(c)), library})
		C.TF_DeleteFunction(c)
	}
	if err != nil {
		return nil, err
	}
	return funcs, nil
}

// addFuncs copies into the graph the functions that are among the values of attrs.
func (g *Graph) addFuncs(attrs map[string]any) error {
	for _, value := range attrs {
		funcs, _ := value.([]*Func)
		if f, ok := value.(*Func); ok {
			funcs = []*Func{f}
		}
		for _, f := range funcs {
			for _, def := range f.library {
				if err := call(func(status *C.TF_Status) { g.addFunctionDef(def, status) }); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// addFunctionDef does nothing if the graph has the same function already.
func (g *Graph) addFunctionDef(def []byte, status *C.TF_Status) {
	bytes, size := cBytes(def)
	if c := C.TF_FunctionImportFunctionDef(bytes, size, status); c != nil {
		C.TF_GraphCopyFunction(g.c, c, nil, status)
		C.TF_DeleteFunction(c)
	}
}
