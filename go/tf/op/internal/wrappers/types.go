package wrappers

import (
	"fmt"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

var goTypes = map[string]string{
	"string": "string", "int": "int64", "float": "float32", "bool": "bool",
	"type": "tf.DataType", "shape": "tf.Shape", "tensor": "*tf.Tensor", "func": "*tf.Func",
}

func argType(arg tfproto.ArgDef) string {
	if arg.IsList() {
		return "[]tf.Output"
	}
	return "tf.Output"
}

func attrType(attr tfproto.AttrDef) string {
	if item, ok := strings.CutPrefix(attr.Type, "list("); ok {
		return "[]" + goTypes[strings.TrimSuffix(item, ")")]
	}
	return goTypes[attr.Type]
}

// describeDefault returns a sentence that gives the attribute's default. It is empty unless the attribute is a
// string, a number or a bool, or a list of them.
func describeDefault(attr tfproto.AttrDef) string {
	items, err := tfproto.DecodeAttr(attr.Default)
	if err != nil || strings.Contains(attrType(attr), "tf.") {
		return ""
	}
	var texts []string
	for _, item := range items {
		texts = append(texts, fmt.Sprintf("%#v", item))
	}
	text := strings.Join(texts, ", ")
	if strings.HasPrefix(attr.Type, "list(") {
		text = "{" + text + "}"
	}
	return "The default is " + text + "."
}
