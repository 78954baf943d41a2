package tf

// #include "shim.h"
import "C"

import (
	"strconv"
	"strings"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
)

// A SavedModel is a loaded model, with its variables restored. Close its Session when done.
type SavedModel struct {
	Session    *Session
	Graph      *Graph
	Signatures map[string]Signature
}

// A Signature is one way to call a model.
type Signature struct {
	Inputs, Outputs map[string]TensorInfo
	MethodName      string
}

// A TensorInfo describes an input or output of a Signature. Graph.Output finds it by its Name.
type TensorInfo struct {
	Name  string
	DType DataType
	Shape Shape
}

// LoadSavedModel loads the model in exportDir into a new session, whose options may be nil. The tags
// choose one of its graphs, and are usually []string{"serve"}. It fails if there is no such model or
// graph, or if the graph uses an op whose library has not been loaded.
func LoadSavedModel(exportDir string, tags []string, options *SessionOptions) (*SavedModel, error) {
	if len(tags) == 0 {
		return nil, invalid(`a SavedModel is loaded by at least one tag, such as "serve"`)
	}
	var texts cStrings
	defer texts.free()
	directory, cTags := texts.add("the directory", exportDir), make([]*C.char, len(tags))
	for i, tag := range tags {
		cTags[i] = texts.add("the tag", tag)
	}
	if texts.err != nil {
		return nil, texts.err
	}
	var session *C.TF_Session
	graph, buffer := NewGraph(), C.TF_NewBuffer()
	err := options.with(func(options *C.TF_SessionOptions, status *C.TF_Status) {
		session = C.TF_LoadSessionFromSavedModel(
			options, nil, directory, unsafe.SliceData(cTags), C.int(len(tags)), graph.c, buffer, status)
	})
	metaGraph := takeBuffer(buffer)
	if err != nil {
		return nil, err
	}
	model := &SavedModel{adoptSession(session, graph, options), graph, map[string]Signature{}}
	signatures, err := tfproto.DecodeSignatures(metaGraph)
	if err != nil {
		_ = model.Session.Close()
		return nil, DataLoss.Errorf("the signatures of %s: %w", exportDir, err)
	}
	for name, signature := range signatures {
		inputs, outputs := tensorInfos(signature.Inputs), tensorInfos(signature.Outputs)
		model.Signatures[name] = Signature{inputs, outputs, signature.MethodName}
	}
	return model, nil
}

func tensorInfos(decoded map[string]tfproto.TensorInfo) map[string]TensorInfo {
	infos := make(map[string]TensorInfo, len(decoded))
	for key, info := range decoded {
		infos[key] = TensorInfo{info.Name, DataType(info.DType), Shape{info.Shape}}
	}
	return infos
}

// Output returns the output with a name such as "dense/BiasAdd:0". A name without an index means
// output 0. It fails with NotFound if there is no such operation, and InvalidArgument for a bad index.
func (g *Graph) Output(name string) (Output, error) {
	operation, index, indexed := strings.Cut(name, ":")
	output := Output{Op: g.Operation(operation)}
	if output.Op == nil {
		return Output{}, NotFound.Errorf("the graph has no operation %q", operation)
	}
	if indexed {
		var err error
		if output.Index, err = strconv.Atoi(index); err != nil {
			return Output{}, invalid("%q does not end in an output's index", name)
		}
	}
	return output, output.check()
}
