package tf

// #include "shim.h"
// #include "tensorflow/c/eager/c_api.h"
import "C"

import "runtime"

// ContextOptions configures a Context. Nil means the defaults.
type ContextOptions struct {
	// Config is a serialized tensorflow.ConfigProto.
	Config []byte
	// Async lets TensorHandle.CopyToDevice return before the copy is done.
	Async bool
}

// A Context is a set of devices that can hold tensors outside any session. See TensorHandle.
// The garbage collector frees it.
type Context struct{ c *C.TFE_Context }

// NewContext returns a context with this machine's devices. The options may be nil. It fails with
// InvalidArgument if their Config cannot be parsed.
func NewContext(options *ContextOptions) (*Context, error) {
	cOptions := C.TFE_NewContextOptions()
	defer C.TFE_DeleteContextOptions(cOptions)
	if options != nil {
		config, size := cBytes(options.Config)
		err := call(func(status *C.TF_Status) { C.TFE_ContextOptionsSetConfig(cOptions, config, size, status) })
		if err != nil {
			return nil, err
		}
		if options.Async {
			C.TFE_ContextOptionsSetAsync(cOptions, 1)
		}
	}
	made := &Context{}
	if err := call(func(status *C.TF_Status) { made.c = C.TFE_NewContext(cOptions, status) }); err != nil {
		return nil, err
	}
	// Deleting waits for the context's threads, and must not hold up other cleanups.
	runtime.AddCleanup(made, func(c *C.TFE_Context) { go func() { C.TFE_DeleteContext(c) }() }, made.c)
	return made, nil
}

func (c *Context) check() error {
	if c == nil || c.c == nil {
		return invalid("the context is nil, or was not made by NewContext")
	}
	return nil
}

// ListDevices returns the context's devices. It fails with InvalidArgument for a nil context.
func (c *Context) ListDevices() ([]Device, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(c)
	return readDevices(func(status *C.TF_Status) *C.TF_DeviceList { return C.TFE_ContextListDevices(c.c, status) })
}
