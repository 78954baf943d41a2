package tfproto

import (
	"fmt"
	"iter"
)

// The fields of FunctionDef, of the OpDef that is its signature, and of an attribute that names one.
const (
	functionSignature, functionNode, functionResult, functionControlResult                 = 1, 3, 4, 6
	signatureName, signatureInput, signatureOutput, signatureStateful, signatureControlled = 1, 2, 3, 17, 20
	argumentName, argumentType                                                             = 1, 3
	attrFunction, attrFunctionName                                                         = 10, 1
)

// A Function views a FunctionDef.
type Function struct{ View }

// Functions returns those of a GraphDef by name, which its nodes may have as their op.
func Functions(graph View) map[string]Function {
	all := map[string]Function{}
	for library := range graph.Children(graphLibrary) {
		for function := range library.Children(libraryFunction) {
			all[function.Child(functionSignature).Text(signatureName)] = Function{function}
		}
	}
	return all
}

// Parameters returns their types, with 0 for one that depends on an attribute.
func (f Function) Parameters() (dtypes []DataType) {
	for input := range f.Child(functionSignature).Children(signatureInput) {
		dtypes = append(dtypes, DataType(input.Number(argumentType)))
	}
	return dtypes
}

// Nodes returns those of its body.
func (f Function) Nodes() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for node := range f.Children(functionNode) {
			if !yield(Node{node}) {
				return
			}
		}
	}
}

// Edit copies the function with what replace gives for each node, and with what rename gives for
// each name of a tensor that a node reads or the function returns.
func (f Function) Edit(replace func(Node) Node, rename func(tensor string) string) *Message {
	edited := f.View.Edit(functionNode, func(into *Message, node View) {
		into.Child(functionNode, replace(Node{node}).Edit(nodeInput, func(into *Message, input View) { into.Bytes(nodeInput, []byte(rename(string(input.Data)))) }))
	})
	return Read(edited.Encode()).Edit(functionResult, func(into *Message, entry View) {
		into.Child(functionResult, New().Text(entryKey, entry.Text(entryKey)).Text(entryValue, rename(entry.Text(entryValue))))
	})
}

// EditFunctions copies a GraphDef with what replace gives for each function.
func EditFunctions(graph View, replace func(Function) *Message) *Message {
	return graph.Edit(graphLibrary, func(into *Message, library View) {
		into.Child(graphLibrary, library.Edit(libraryFunction, func(into *Message, function View) {
			into.Child(libraryFunction, replace(Function{function}))
		}))
	})
}

// A FunctionDef is a stateful function that is being written. Its parameters are x0, x1 and so on.
type FunctionDef struct {
	name            string
	signature, body *Message
	results         int
}

// NewFunction returns a function with no nodes and no results.
func NewFunction(name string, parameters []DataType) *FunctionDef {
	f := &FunctionDef{name: name, signature: New().Text(signatureName, name).Number(signatureStateful, 1), body: New()}
	for i, dtype := range parameters {
		f.signature.Child(signatureInput, New().Text(argumentName, fmt.Sprint("x", i)).Number(argumentType, uint64(dtype)))
	}
	return f
}

// Add adds a node that runs even if no result needs it, and returns its name.
func (f *FunctionDef) Add(name, op string, attrs Attrs, inputs ...string) string {
	f.signature.Text(signatureControlled, name)
	f.body.Bytes(functionNode, NewNode(name, op, attrs, inputs...).Data).Child(functionControlResult, New().Text(entryKey, name).Text(entryValue, name))
	return name
}

// Return adds a result, which is a parameter or such as "node:output:0".
func (f *FunctionDef) Return(dtype DataType, tensor string) {
	name := fmt.Sprint("y", f.results)
	f.results++
	f.signature.Child(signatureOutput, New().Text(argumentName, name).Number(argumentType, uint64(dtype)))
	f.body.Child(functionResult, New().Text(entryKey, name).Text(entryValue, tensor))
}

// AddTo ends the function, adds it to a GraphDef, and returns an AttrValue that names it.
func (f *FunctionDef) AddTo(graph *Message) []byte {
	graph.Child(graphLibrary, New().Child(libraryFunction, f.body.Child(functionSignature, f.signature)))
	return New().Child(attrFunction, New().Text(attrFunctionName, f.name)).Encode()
}
