package wrappers

import (
	"cmp"
	"go/token"
	"slices"
	"strings"
)

// isWrapped reports whether the op gets a generated function. TensorFlow's private ops begin with an
// underscore, and package tf's with Tfgo. Const is written by hand, and the other two call Python.
func isWrapped(op string) bool {
	return !strings.HasPrefix(op, "_") && !strings.HasPrefix(op, "Tfgo") &&
		!slices.Contains([]string{"Const", "PyFunc", "PyFuncStateless"}, op)
}

// renamed gives the names that TensorFlow's bindings use for some arguments in place of the registry's.
var renamed = map[string]string{"squeeze_dims": "axis", "reduction_indices": "axis", "split_dim": "axis"}

// reserved has the names that a generated function needs for itself.
var reserved = []string{"attrs", "next", "optional", "required", "scope", "tf"}

// identifier returns the name of the parameter or result for an argument or attribute.
func identifier(name string) string {
	if name = cmp.Or(renamed[name], name); token.IsKeyword(name) || slices.Contains(reserved, name) {
		return name + "_"
	}
	return name
}

// optionName returns the name of the function that sets an optional attribute of an op.
func optionName(op, attr string) string {
	for word := range strings.FieldsFuncSeq(cmp.Or(renamed[attr], attr), func(r rune) bool { return r == '_' }) {
		op += strings.ToUpper(word[:1]) + word[1:]
	}
	return op
}
