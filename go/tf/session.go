package tf

// #include "shim.h"
import "C"

import (
	"runtime"
	"sync"
	"time"
)

// cancelGrace is how long a caller waits for a cancelled run to end, before it leaves the run behind.
const cancelGrace = time.Second

// SessionOptions configures a session. Nil means the defaults.
type SessionOptions struct {
	// Target is the address of a TensorFlow server. If empty, the graph runs in this process.
	Target string
	// Config is a serialized tensorflow.ConfigProto.
	Config []byte
}

// with calls f with the C form of the options.
func (o *SessionOptions) with(f func(*C.TF_SessionOptions, *C.TF_Status)) error {
	options := C.TF_NewSessionOptions()
	defer C.TF_DeleteSessionOptions(options)
	if o != nil {
		var texts cStrings
		defer texts.free()
		if C.TF_SetTarget(options, texts.add("the target", o.Target)); texts.err != nil {
			return texts.err
		}
		config, size := cBytes(o.Config)
		if err := call(func(status *C.TF_Status) { C.TF_SetConfig(options, config, size, status) }); err != nil {
			return err
		}
	}
	return call(func(status *C.TF_Status) { f(options, status) })
}

// A Session runs a graph, and owns the state of its variables and queues. Operations that are added
// to the graph later can be run too.
type Session struct {
	graph *Graph
	local bool
	*sessionHandle

	plansMutex sync.RWMutex
	plans      map[string]*plan
}

// A sessionHandle keeps the C session until it is closed and its last run has ended.
type sessionHandle struct {
	c    *C.TF_Session
	runs sync.WaitGroup

	mutex  sync.Mutex
	closed bool
}

// NewSession returns a session that runs graph. The options may be nil. It fails with InvalidArgument
// if the graph is nil or the Config cannot be parsed, and with NotFound if the Target is of no known kind.
func NewSession(graph *Graph, options *SessionOptions) (*Session, error) {
	if err := graph.check(); err != nil {
		return nil, err
	}
	var c *C.TF_Session
	err := options.with(func(options *C.TF_SessionOptions, status *C.TF_Status) {
		c = C.TF_NewSession(graph.c, options, status)
	})
	if err != nil {
		return nil, err
	}
	return adoptSession(c, graph, options), nil
}

func adoptSession(c *C.TF_Session, graph *Graph, options *SessionOptions) *Session {
	s := &Session{
		graph:         graph,
		local:         options == nil || options.Target == "",
		sessionHandle: &sessionHandle{c: c},
		plans:         map[string]*plan{},
	}
	runtime.AddCleanup(s, func(h *sessionHandle) { go func() { _ = h.close() }() }, s.sessionHandle)
	return s
}

func (s *Session) check() error {
	if s == nil || s.sessionHandle == nil {
		return invalid("the session is nil, or was not made by NewSession")
	}
	return nil
}

// checkAndEnter is enter for a session that may be nil.
func (s *Session) checkAndEnter() error {
	if err := s.check(); err != nil {
		return err
	}
	return s.enter()
}

// enter begins a run, which must end with h.runs.Done.
func (h *sessionHandle) enter() error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.closed {
		return FailedPrecondition.Errorf("the session is closed")
	}
	h.runs.Add(1)
	return nil
}

// ClearResources frees the session's variables, tables and other resources, and keeps what it has
// compiled. No run may be under way. State that a kernel keeps itself, such as the position of a random
// generator, stays. It fails if the session is closed or has a remote Target.
func (s *Session) ClearResources() error {
	if err := s.checkAndEnter(); err != nil {
		return err
	}
	defer s.runs.Done()
	defer sweepHolds()
	return call(func(status *C.TF_Status) { C.tfgo_clear_resources(s.c, status) })
}

// Close cancels the runs under way, and frees the session's state. It waits up to a second for a
// kernel that cannot be cancelled, and then leaves the freeing until that ends. Further calls do
// nothing. The error is TensorFlow's, from closing the session.
func (s *Session) Close() error {
	if s == nil || s.sessionHandle == nil {
		return nil
	}
	return s.close()
}

func (h *sessionHandle) close() error {
	h.mutex.Lock()
	closed := h.closed
	h.closed = true
	h.mutex.Unlock()
	if closed {
		return nil
	}
	err := call(func(status *C.TF_Status) { C.TF_CloseSession(h.c, status) })
	deleted := make(chan struct{})
	go func() {
		defer close(deleted)
		h.runs.Wait()
		_ = call(func(status *C.TF_Status) { C.TF_DeleteSession(h.c, status) }) // It never fails.
		sweepHolds()
	}()
	select {
	case <-deleted:
	case <-time.After(cancelGrace):
	}
	return err
}
