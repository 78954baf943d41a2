//go:build cgo

package tf_test

import (
	"runtime"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

const cpuPrefix = "/job:localhost/replica:0/task:0/device:CPU:"

// twoCPUs is a ConfigProto whose device_count is {"CPU": 2}.
var twoCPUs = []byte("\x0a\x07\x0a\x03CPU\x10\x02")

func TestDevicesAreListed(t *testing.T) {
	session := check.Must(tf.NewSession(tf.NewGraph(), &tf.SessionOptions{Config: twoCPUs}))
	context := check.Must(tf.NewContext(&tf.ContextOptions{Config: twoCPUs}))
	for _, devices := range [][]tf.Device{check.Must(session.ListDevices()), check.Must(context.ListDevices())} {
		check.Equal(t, devices[1], tf.Device{Name: cpuPrefix + "1", Type: "CPU", MemoryLimitBytes: 256 << 20})
	}
	check.OK(t, session.Close())
	check.Fails(t, check.ErrorOf(session.ListDevices()), tf.FailedPrecondition, "closed")
	check.Fails(t, check.ErrorOf(tf.NewContext(&tf.ContextOptions{Config: []byte{0xff}})), tf.InvalidArgument)
	check.Equal(t, tf.Device{Name: "a", Type: "b"}.String(), `(Device: name "a", type b, memory limit 0 bytes)`)
}

func TestAHandleMovesBetweenDevicesAndOutlivesItsSources(t *testing.T) {
	for _, async := range []bool{false, true} {
		context := check.Must(tf.NewContext(&tf.ContextOptions{Config: twoCPUs, Async: async}))
		source := tensor([][]float32{{1, 2, 3}})
		handle := check.Must(tf.NewTensorHandle(source))
		source.Close()
		check.Fails(t, check.ErrorOf(handle.CopyToDevice(context, "/device:CPU:7")), tf.InvalidArgument, "CPU:7")
		check.Fails(t, check.ErrorOf(handle.CopyToDevice(nil, "CPU:1")), tf.InvalidArgument, "nil")
		moved := check.Must(handle.CopyToDevice(context, "CPU:1"))
		handle.Close()
		runtime.GC()

		check.Equal(t, moved.DataType(), tf.Float)
		check.Equal(t, check.Must(moved.Shape()), []int64{1, 3})
		check.Equal(t, check.Must(moved.DeviceName()), cpuPrefix+"1")
		check.Equal(t, check.Must(moved.BackingDeviceName()), cpuPrefix+"1")
		back := check.Must(moved.ToTensor())
		moved.Close()
		check.Equal(t, back.Value(), any([][]float32{{1, 2, 3}}))
		check.Fails(t, check.ErrorOf(moved.ToTensor()), tf.FailedPrecondition, "closed")
		check.Fails(t, check.ErrorOf(tf.NewTensorHandle(source)), tf.FailedPrecondition, "closed")
	}
}

func TestAHandleHoldsAnObjectUntilItIsClosed(t *testing.T) {
	_, client := tftest.Store(t)
	id := plasma.NewObjectID()
	check.OK(t, client.PutTensor(t.Context(), id, check.Must(plasma.NewTensor([]int32{1, 2}, 2))))
	object := check.Must(client.Get(t.Context(), id))
	shared := check.Must(tf.FromPlasma(check.Must(object.Tensors())[0]))
	handle := check.Must(tf.NewTensorHandle(shared))
	object.Release()
	shared.Close()
	check.Equal(t, tftest.Holds(t, client), 1)
	handle.Close()
	check.Equal(t, tftest.Holds(t, client), 0)
}
