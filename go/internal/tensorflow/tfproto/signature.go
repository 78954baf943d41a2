package tfproto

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
	const signatureDef = 5
	var d decoder
	signatures := map[string]Signature{}
	for id, f := range d.fields(metaGraph) {
		if id == signatureDef {
			name, message := d.entry(f.bytes)
			signatures[name] = d.signature(message)
		}
	}
	return signatures, d.err
}

func (d *decoder) signature(message []byte) Signature {
	signature := Signature{Inputs: map[string]TensorInfo{}, Outputs: map[string]TensorInfo{}}
	for id, f := range d.fields(message) {
		switch id {
		case 1:
			key, info := d.entry(f.bytes)
			signature.Inputs[key] = d.tensorInfo(info)
		case 2:
			key, info := d.entry(f.bytes)
			signature.Outputs[key] = d.tensorInfo(info)
		case 3:
			signature.MethodName = string(f.bytes)
		}
	}
	return signature
}

func (d *decoder) tensorInfo(message []byte) (info TensorInfo) {
	for id, f := range d.fields(message) {
		switch id {
		case 1:
			info.Name = string(f.bytes)
		case 2:
			info.DType = DataType(f.number)
		case 3:
			info.Shape = d.shape(f.bytes)
		}
	}
	return info
}
