package tf

// #include "shim.h"
import "C"

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// tensorMemory is a C tensor. If it borrows its memory, usually from a store, release ends the hold on that.
type tensorMemory struct {
	c       *C.TF_Tensor
	release func()
}

func (m tensorMemory) isBorrowed() bool { return m.release != nil }

func (m tensorMemory) bytes() []byte {
	if C.TF_TensorElementCount(m.c) == 0 { // It may have no buffer, which the other calls assume.
		return nil
	}
	return unsafe.Slice((*byte)(C.TF_TensorData(m.c)), C.TF_TensorByteSize(m.c))
}

// parked has the tensors over a store's memory that were closed while TensorFlow still used them.
//
// A kernel may overwrite an input in place if nothing else refers to its memory. Keeping our own
// reference until all others are gone stops that from happening to a store's object.
// ops/shared_object.h does the same for the tensors that kernels read from the store.
var parked struct {
	sync.Mutex
	tensors []tensorMemory
	timer   *time.Timer
	any     atomic.Bool // Whether tensors has any. It is read without the mutex.
}

const sweepInterval = 5 * time.Millisecond

func (m tensorMemory) free() {
	if !m.isBorrowed() {
		C.TF_DeleteTensor(m.c)
	} else if !m.freeIfUnused() {
		parked.Lock()
		parked.tensors = append(parked.tensors, m)
		parked.any.Store(true)
		parked.Unlock()
	}
	sweepHolds()
}

func (m tensorMemory) freeIfUnused() bool {
	if C.tfgo_is_shared(m.c) {
		return false
	}
	C.TF_DeleteTensor(m.c)
	m.release()
	return true
}

// sweepHolds ends the holds that TensorFlow has stopped using, here and in the op library, so that
// the caller's next request to the store sees them gone.
func sweepHolds() {
	C.tfgo_sweep_holds()
	if !parked.any.Load() {
		return
	}
	parked.Lock()
	defer parked.Unlock()
	parked.tensors = slices.DeleteFunc(parked.tensors, tensorMemory.freeIfUnused)
	switch {
	case len(parked.tensors) == 0:
		parked.any.Store(false)
	case parked.timer == nil:
		parked.timer = time.AfterFunc(sweepInterval, sweepHolds)
	default:
		parked.timer.Reset(sweepInterval)
	}
}
