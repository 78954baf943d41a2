package tf

// #include "shim.h"
import "C"

import (
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/privatestore"
)

// Version returns the version of the TensorFlow that this program runs on.
func Version() string { return C.GoString(C.TF_Version()) }

// RegisteredOps returns the definitions of all known ops, as a serialized tensorflow.OpList.
func RegisteredOps() []byte { return takeBuffer(C.TF_GetAllOpList()) }

// A LibraryHandler stands for a loaded op library, which stays until the process ends.
type LibraryHandler struct{}

// LoadLibrary loads the op library at path, and registers its ops and kernels. It fails with NotFound
// if the file is missing or cannot be linked. For tfplasma's own library, prefer graph.LoadOps, which
// finds it and checks that it fits this TensorFlow.
func LoadLibrary(path string) (*LibraryHandler, error) {
	var texts cStrings
	defer texts.free()
	cPath := texts.add("the library's path", path)
	if texts.err != nil {
		return nil, texts.err
	}
	var library *C.TF_Library
	if err := call(func(status *C.TF_Status) { library = C.TF_LoadLibrary(cPath, status) }); err != nil {
		return nil, err
	}
	C.TF_DeleteLibraryHandle(library)
	C.tfgo_host(cPath)
	return &LibraryHandler{}, nil
}

// tfgoStartPrivateStore is called by the op library when an op names no socket. It writes the default
// socket's path to text and returns 0, or writes an error's message and returns 1.
//
//export tfgoStartPrivateStore
func tfgoStartPrivateStore(text *C.char, capacity C.size_t) (failed C.int) {
	answer, err := privatestore.DefaultSocket()
	if err != nil {
		answer, failed = err.Error(), 1
	}
	room := unsafe.Slice((*byte)(unsafe.Pointer(text)), capacity)
	room[copy(room[:capacity-1], answer)] = 0
	return failed
}
