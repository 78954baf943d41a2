package tf

// #include "shim.h"
import "C"

import "fmt"

// A Device is a CPU, a GPU or anything else that runs operations.
type Device struct {
	// Name is one that OpSpec.Device takes. Type is a word such as "CPU".
	Name, Type string
	// MemoryLimitBytes is negative if there is no limit.
	MemoryLimitBytes int64
}

// String describes the device in one line.
func (d Device) String() string {
	limit := fmt.Sprintf("memory limit %d bytes", d.MemoryLimitBytes)
	if d.MemoryLimitBytes < 0 {
		limit = "no memory limit"
	}
	return fmt.Sprintf("(Device: name %q, type %s, %s)", d.Name, d.Type, limit)
}

// ListDevices returns the devices on which the session can run operations. It fails with
// FailedPrecondition if the session is closed.
func (s *Session) ListDevices() ([]Device, error) {
	if err := s.checkAndEnter(); err != nil {
		return nil, err
	}
	defer s.runs.Done()
	return readDevices(func(status *C.TF_Status) *C.TF_DeviceList { return C.TF_SessionListDevices(s.c, status) })
}

// readDevices copies the list that newList returns, and deletes it.
func readDevices(newList func(*C.TF_Status) *C.TF_DeviceList) (devices []Device, err error) {
	err = call(func(status *C.TF_Status) {
		list := newList(status)
		defer C.TF_DeleteDeviceList(list)
		if Code(C.TF_GetCode(status)) != OK {
			return
		}
		for i := range C.TF_DeviceListCount(list) { // These calls fail only for an index out of range.
			devices = append(devices, Device{
				Name:             C.GoString(C.TF_DeviceListName(list, i, status)),
				Type:             C.GoString(C.TF_DeviceListType(list, i, status)),
				MemoryLimitBytes: int64(C.TF_DeviceListMemoryBytes(list, i, status)),
			})
		}
	})
	return devices, err
}
