package tf

// #include "shim.h"
// #include "tensorflow/c/eager/c_api.h"
import "C"

import (
	"runtime"
	"sync"
)

// A TensorHandle is a tensor on any device, whereas a Tensor is always in the host's memory.
//
// Close frees it at once, and otherwise the garbage collector does. The methods that return an error fail
// with InvalidArgument for a nil handle, and with FailedPrecondition for a closed one.
type TensorHandle struct {
	dtype   DataType
	cleanup runtime.Cleanup

	mutex  sync.RWMutex
	memory handleMemory // Empty once closed.
}

// handleMemory is a C handle, and the context that owns its device, if there is one.
type handleMemory struct {
	c       *C.TFE_TensorHandle
	context *Context
}

func (m handleMemory) free() {
	C.TFE_DeleteTensorHandle(m.c)
	runtime.KeepAlive(m.context)
	sweepHolds()
}

// newHandle returns a TensorHandle that owns the result of create.
func newHandle(context *Context, create func(*C.TF_Status) *C.TFE_TensorHandle) (*TensorHandle, error) {
	memory := handleMemory{context: context}
	if err := call(func(status *C.TF_Status) { memory.c = create(status) }); err != nil {
		return nil, err
	}
	th := &TensorHandle{dtype: DataType(C.TFE_TensorHandleDataType(memory.c)), memory: memory}
	th.cleanup = runtime.AddCleanup(th, func(memory handleMemory) { go memory.free() }, memory)
	return th, nil
}

// NewTensorHandle returns a handle on the CPU that shares t's memory, and stays valid after t is closed.
// It fails if t is nil or closed.
func NewTensorHandle(t *Tensor) (th *TensorHandle, err error) {
	err = t.use(func() (err error) {
		th, err = newHandle(nil, func(status *C.TF_Status) *C.TFE_TensorHandle {
			return C.TFE_NewTensorHandle(t.memory.c, status)
		})
		return err
	})
	return th, err
}

// use calls f while the handle cannot be closed.
func (th *TensorHandle) use(f func(*C.TFE_TensorHandle) error) error {
	if th == nil {
		return invalid("the tensor handle is nil")
	}
	th.mutex.RLock()
	defer th.mutex.RUnlock()
	if th.memory.c == nil {
		return FailedPrecondition.Errorf("the tensor handle is closed")
	}
	return f(th.memory.c)
}

// ask returns what a function of the C API says about a handle.
func ask[V any](th *TensorHandle, function func(*C.TFE_TensorHandle, *C.TF_Status) V) (answer V, err error) {
	err = th.use(func(c *C.TFE_TensorHandle) error {
		return call(func(status *C.TF_Status) { answer = function(c, status) })
	})
	return answer, err
}

// DataType returns the type of the elements.
func (th *TensorHandle) DataType() DataType {
	if th == nil {
		return 0
	}
	return th.dtype
}

// Shape returns the size of each dimension. It waits for a copy that is under way, and fails if that does.
func (th *TensorHandle) Shape() ([]int64, error) {
	return ask(th, func(c *C.TFE_TensorHandle, status *C.TF_Status) []int64 {
		shape := make([]int64, max(C.TFE_TensorHandleNumDims(c, status), 0))
		for i := range shape {
			shape[i] = int64(C.TFE_TensorHandleDim(c, C.int(i), status))
		}
		return shape
	})
}

// DeviceName returns the name of the device that made the tensor.
func (th *TensorHandle) DeviceName() (string, error) {
	return ask(th, func(c *C.TFE_TensorHandle, status *C.TF_Status) string {
		return C.GoString(C.TFE_TensorHandleDeviceName(c, status))
	})
}

// BackingDeviceName returns the name of the device whose memory holds the tensor.
func (th *TensorHandle) BackingDeviceName() (string, error) {
	return ask(th, func(c *C.TFE_TensorHandle, status *C.TF_Status) string {
		return C.GoString(C.TFE_TensorHandleBackingDeviceName(c, status))
	})
}

// ToTensor returns the tensor in the host's memory, which takes a copy only from another device. The caller
// should close it.
func (th *TensorHandle) ToTensor() (*Tensor, error) {
	c, err := ask(th, func(c *C.TFE_TensorHandle, status *C.TF_Status) *C.TF_Tensor {
		return C.TFE_TensorHandleResolve(c, status)
	})
	if err != nil {
		return nil, err
	}
	return adopt(tensorMemory{c: c}), nil
}

// CopyToDevice returns a handle for the same values on the device of c that has that name. It fails with
// InvalidArgument if c has no such device.
func (th *TensorHandle) CopyToDevice(c *Context, deviceName string) (copied *TensorHandle, err error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	var texts cStrings
	defer texts.free()
	name := texts.add("the device", deviceName)
	if texts.err != nil {
		return nil, texts.err
	}
	err = th.use(func(source *C.TFE_TensorHandle) (err error) {
		copied, err = newHandle(c, func(status *C.TF_Status) *C.TFE_TensorHandle {
			return C.TFE_TensorHandleCopyToDevice(source, c.c, name, status)
		})
		return err
	})
	return copied, err
}

// Close frees the handle. Tensors and handles that were made from it stay valid. Further calls do nothing.
func (th *TensorHandle) Close() {
	if th == nil {
		return
	}
	th.mutex.Lock()
	memory := th.memory
	th.memory = handleMemory{}
	th.mutex.Unlock()
	if memory.c != nil {
		th.cleanup.Stop()
		memory.free()
	}
}
