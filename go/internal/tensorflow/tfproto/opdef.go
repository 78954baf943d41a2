package tfproto

import "google.golang.org/protobuf/encoding/protowire"

// An OpDef is the part of an op's definition that we need.
type OpDef struct {
	Inputs, Outputs []ArgDef
	Attrs           []AttrDef
	Stateful        bool
	Deprecated      bool
}

// An ArgDef is an input or output of an op. The fields after Name name the attributes that give its dtype, its
// number of tensors, or the dtypes of a list.
type ArgDef struct{ Name, TypeAttr, NumberAttr, TypeListAttr string }

// IsList reports whether the argument is any number of tensors.
func (a ArgDef) IsList() bool { return a.NumberAttr != "" || a.TypeListAttr != "" }

// An AttrDef declares an attribute. Its Type is a name such as "int" or "list(shape)".
type AttrDef struct {
	Name, Type string
	HasDefault bool
	Default    []byte // An AttrValue.
}

// DecodeOps returns the definitions in an OpList, by name. It fails if the message is malformed.
func DecodeOps(opList []byte) (map[string]OpDef, error) {
	const listOp = 1
	list, ops := Read(opList), map[string]OpDef{}
	for op := range list.Children(listOp) {
		ops[op.Text(signatureName)] = OpDef{
			Inputs:     argDefs(op, signatureInput),
			Outputs:    argDefs(op, signatureOutput),
			Attrs:      attrDefs(op),
			Stateful:   op.Number(signatureStateful) != 0,
			Deprecated: op.Has(signatureDeprecation),
		}
	}
	return ops, list.Err()
}

func argDefs(op View, side protowire.Number) (args []ArgDef) {
	const typeAttr, numberAttr, typeListAttr = 4, 5, 6
	for arg := range op.Children(side) {
		args = append(args, ArgDef{
			arg.Text(argumentName), arg.Text(typeAttr), arg.Text(numberAttr), arg.Text(typeListAttr),
		})
	}
	return args
}

func attrDefs(op View) (attrs []AttrDef) {
	const name, kind, fallback = 1, 2, 3
	for attr := range op.Children(signatureAttr) {
		attrs = append(attrs, AttrDef{attr.Text(name), attr.Text(kind), attr.Has(fallback), attr.Child(fallback).Data})
	}
	return attrs
}
