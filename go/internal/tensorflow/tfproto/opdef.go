package tfproto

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
	var d decoder
	ops := map[string]OpDef{}
	for _, listed := range d.fields(opList) {
		var name string
		var op OpDef
		for id, f := range d.fields(listed.bytes) {
			switch id {
			case 1:
				name = string(f.bytes)
			case 2:
				op.Inputs = append(op.Inputs, d.argDef(f.bytes))
			case 3:
				op.Outputs = append(op.Outputs, d.argDef(f.bytes))
			case 4:
				op.Attrs = append(op.Attrs, d.attrDef(f.bytes))
			case 8:
				op.Deprecated = true
			case 17:
				op.Stateful = f.number != 0
			}
		}
		ops[name] = op
	}
	return ops, d.err
}

func (d *decoder) argDef(message []byte) (arg ArgDef) {
	for id, f := range d.fields(message) {
		switch id {
		case 1:
			arg.Name = string(f.bytes)
		case 4:
			arg.TypeAttr = string(f.bytes)
		case 5:
			arg.NumberAttr = string(f.bytes)
		case 6:
			arg.TypeListAttr = string(f.bytes)
		}
	}
	return arg
}

func (d *decoder) attrDef(message []byte) (attr AttrDef) {
	for id, f := range d.fields(message) {
		switch id {
		case 1:
			attr.Name = string(f.bytes)
		case 2:
			attr.Type = string(f.bytes)
		case 3:
			attr.HasDefault, attr.Default = true, f.bytes
		}
	}
	return attr
}
