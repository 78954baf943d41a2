package tf

// #include "shim.h"
import "C"

import (
	"sync"
	"unsafe"
)

// A PartialRun is one step whose feeds are given, and whose fetches are taken, over several calls. A later
// feed can so depend on an earlier fetch, and nothing is computed twice.
//
// The step ends once all its feeds are given and all its fetches taken. One that is left unfinished keeps
// its tensors until the session is closed.
type PartialRun struct {
	session *Session
	handle  string

	mutex sync.Mutex // TensorFlow frees the step in its last call, even if another call is still using it.
}

// NewPartialRun starts a step that will be given all these feeds, will give all these fetches, and runs the
// targets. It fails as Session.Run does.
//
// TensorFlow reports a failure only to a fetch, so that of a target can go unnoticed. To be told, fetch an
// output that depends on the target.
func (s *Session) NewPartialRun(feeds, fetches []Output, targets []*Operation) (*PartialRun, error) {
	if err := s.checkAndEnter(); err != nil {
		return nil, err
	}
	defer s.runs.Done()
	if err := s.graph.checkRun(feeds, fetches, targets); err != nil {
		return nil, err
	}
	handle := new(*C.char)
	err := call(func(status *C.TF_Status) {
		C.TF_SessionPRunSetup(s.c, unsafe.SliceData(cOutputs(feeds)), C.int(len(feeds)),
			unsafe.SliceData(cOutputs(fetches)), C.int(len(fetches)),
			unsafe.SliceData(cOperations(targets)), C.int(len(targets)), handle, status)
	})
	if err != nil {
		return nil, err
	}
	defer C.TF_DeletePRunHandle(*handle)
	return &PartialRun{session: s, handle: C.GoString(*handle)}, nil
}

// Run gives some of the step's feeds, and returns a new tensor for each of the fetches, which the caller
// should close. The step's targets run as soon as they can, whether or not they are named again here.
// Calls take turns.
//
// It fails as Session.Run does. It also fails with InvalidArgument if a feed or a fetch was not declared or
// is used twice, if a fetch needs a feed that has not been given, or if the step has ended.
func (pr *PartialRun) Run(feeds map[Output]*Tensor, fetches []Output, targets []*Operation) ([]*Tensor, error) {
	if pr == nil || pr.session == nil {
		return nil, invalid("the partial run is nil, or was not made by NewPartialRun")
	}
	sorted := sortFeeds(feeds)
	fed := outputsOf(sorted)
	if err := pr.session.graph.checkEnds(fed, fetches, targets); err != nil {
		return nil, err
	}
	part := &plan{feeds: feedSpecs(fed), writesToInputs: pr.session.graph.writesToInputs}
	step, err := pr.session.newStep(part, sorted)
	if err != nil {
		return nil, err
	}
	defer step.end()
	handle := C.CString(pr.handle)
	defer C.free(unsafe.Pointer(handle))
	fetched := make([]*C.TF_Tensor, len(fetches))
	pr.mutex.Lock()
	defer pr.mutex.Unlock()
	err = call(func(status *C.TF_Status) {
		C.tfgo_run_part(step.c, pr.session.c, handle, unsafe.SliceData(cOutputs(fed)),
			unsafe.SliceData(cOutputs(fetches)), C.int(len(fetches)), unsafe.SliceData(fetched), status)
	})
	if err != nil {
		return nil, err
	}
	return adoptAll(fetched), nil
}
