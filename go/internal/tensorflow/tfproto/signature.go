package tfproto

import "google.golang.org/protobuf/encoding/protowire"

// A Signature is a decoded SignatureDef, which names the inputs and outputs of one function of a SavedModel.
type Signature struct {
	Inputs, Outputs map[string]TensorInfo
	MethodName      string
}

// A TensorInfo describes an input or output. It has no Name if its tensor is sparse or composite.
type TensorInfo struct {
	Name  string
	DType DataType
	Shape Shape
}

// DecodeSignatures returns the signatures of a MetaGraphDef, by name. It fails if the message is malformed.
func DecodeSignatures(metaGraph []byte) (map[string]Signature, error) {
	const signatureDef, inputs, outputs, methodName = 5, 1, 2, 3
	graph, signatures := Read(metaGraph), map[string]Signature{}
	for entry := range graph.Children(signatureDef) {
		def := entry.Child(entryValue)
		signatures[entry.Text(entryKey)] = Signature{
			tensorInfos(def, inputs), tensorInfos(def, outputs), def.Text(methodName),
		}
	}
	return signatures, graph.Err()
}

func tensorInfos(signature View, side protowire.Number) map[string]TensorInfo {
	const name, dtype, shape = 1, 2, 3
	infos := map[string]TensorInfo{}
	for entry := range signature.Children(side) {
		message := entry.Child(entryValue)
		info := TensorInfo{Name: message.Text(name), DType: DataType(message.Number(dtype))}
		if message.Has(shape) {
			info.Shape = message.decoder.shape(message.Child(shape).Data)
		}
		infos[entry.Text(entryKey)] = info
	}
	return infos
}
