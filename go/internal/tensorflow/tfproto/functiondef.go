package tfproto

import (
	"fmt"
	"iter"
)

// These are the field numbers of FunctionDef, of the OpDef that is its signature, of that OpDef's ArgDef, and of an
// AttrValue that names a function.
const (
	functionSignature, functionNode, functionResult, functionControlResult = 1, 3, 4, 6
	signatureName, signatureInput, signatureOutput                         = 1, 2, 3
	signatureAttr, signatureDeprecation                                    = 4, 8
	signatureStateful, signatureControlled                                 = 17, 20
	argumentName, argumentType                                             = 1, 3
	attrFunction, attrFunctionName                                         = 10, 1
)

// A Function reads a FunctionDef in place.
type Function struct{ View }

// Functions returns the functions in a GraphDef's library, by name. A node may use such a name as its op.
func Functions(graph View) map[string]Function {
	all := map[string]Function{}
	for library := range graph.Children(graphLibrary) {
		for function := range library.Children(libraryFunction) {
			all[function.Child(functionSignature).Text(signatureName)] = Function{function}
		}
	}
	return all
}

// Parameters returns the dtype of each parameter, or 0 for one whose dtype depends on an attribute.
func (f Function) Parameters() (dtypes []DataType) {
	for input := range f.Child(functionSignature).Children(signatureInput) {
		dtypes = append(dtypes, DataType(input.Number(argumentType)))
	}
	return dtypes
}

// Nodes returns the nodes of the function's body.
func (f Function) Nodes() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for node := range f.Children(functionNode) {
			if !yield(Node{node}) {
				return
			}
		}
	}
}

// Edit copies the function. It passes each node through replace. It then passes through rename the name of each
// tensor that a node reads or that the function returns.
func (f Function) Edit(replace func(Node) Node, rename func(tensor string) string) *Message {
	renameInput := func(into *Message, input View) { into.Bytes(nodeInput, []byte(rename(string(input.Data)))) }
	edited := f.View.Edit(functionNode, func(into *Message, node View) {
		into.Child(functionNode, replace(Node{node}).Edit(nodeInput, renameInput))
	})
	return Read(edited.Encode()).Edit(functionResult, func(into *Message, entry View) {
		into.Child(functionResult, textEntry(entry.Text(entryKey), rename(entry.Text(entryValue))))
	})
}

// EditFunctions copies a GraphDef, and passes each function of its library through replace.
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
		f.signature.Child(signatureInput, argument(fmt.Sprint("x", i), dtype))
	}
	return f
}

// Add adds a node that runs even if no result needs it, and returns its name.
func (f *FunctionDef) Add(name, op string, attrs Attrs, inputs ...string) string {
	f.signature.Text(signatureControlled, name)
	f.body.Bytes(functionNode, NewNode(name, op, attrs, inputs...).Data)
	f.body.Child(functionControlResult, textEntry(name, name))
	return name
}

// Return adds a result. The tensor is the name of a parameter, or of a node's output as in "node:output:0".
func (f *FunctionDef) Return(dtype DataType, tensor string) {
	name := fmt.Sprint("y", f.results)
	f.results++
	f.signature.Child(signatureOutput, argument(name, dtype))
	f.body.Child(functionResult, textEntry(name, tensor))
}

// AddTo ends the function, adds it to a GraphDef, and returns an AttrValue that names it.
func (f *FunctionDef) AddTo(graph *Message) []byte {
	graph.Child(graphLibrary, New().Child(libraryFunction, f.body.Child(functionSignature, f.signature)))
	return EncodeFuncAttr(f.name)
}

// textEntry makes one entry of a map from strings to strings.
func textEntry(key, value string) *Message { return New().Text(entryKey, key).Text(entryValue, value) }

func argument(name string, dtype DataType) *Message {
	return New().Text(argumentName, name).Number(argumentType, uint64(dtype))
}
