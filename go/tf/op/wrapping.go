//go:build cgo

package op

import "github.com/tfplasma/tfplasma/go/tf"

// This file has what the generated functions in wrappers.go share. Nothing here is inlined, because a
// copy in each of those thousands of functions would slow every program's first build.

type optionalAttr map[string]any

//go:noinline
func option(name string, value any) func(optionalAttr) {
	return func(attrs optionalAttr) { attrs[name] = value }
}

// required returns the attributes whose names and values alternate in pairs.
//
//go:noinline
func required(pairs ...any) optionalAttr {
	attrs := optionalAttr{}
	for i := 0; i < len(pairs); i += 2 {
		attrs[pairs[i].(string)] = pairs[i+1]
	}
	return attrs
}

// withOptional is like required, and then applies the options.
//
//go:noinline
func withOptional[Attr ~func(optionalAttr)](optional []Attr, pairs ...any) optionalAttr {
	attrs := required(pairs...)
	for _, set := range optional {
		if set != nil {
			set(attrs)
		}
	}
	return attrs
}

//go:noinline
func (s *Scope) add(opType string, attrs optionalAttr, inputs ...tf.Input) *tf.Operation {
	return s.AddOperation(tf.OpSpec{Type: opType, Input: inputs, Attrs: attrs})
}

// An outputCursor goes through an operation's outputs in order. For a nil operation it gives zero values.
type outputCursor struct {
	operation *tf.Operation
	position  int
}

//go:noinline
func outputsOf(operation *tf.Operation) *outputCursor { return &outputCursor{operation: operation} }

//go:noinline
func (c *outputCursor) one() tf.Output {
	if c.operation == nil {
		return tf.Output{}
	}
	c.position++
	return c.operation.Output(c.position - 1)
}

// list returns the outputs that the op's definition calls by that name.
//
//go:noinline
func (c *outputCursor) list(name string) (outputs []tf.Output) {
	size, _ := c.operation.OutputListSize(name) // The name is the registry's, so only a nil operation fails.
	for range size {
		outputs = append(outputs, c.one())
	}
	return outputs
}
