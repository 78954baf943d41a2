//go:build cgo

// Package op builds graphs: a function for each of TensorFlow's public ops, and a Scope that names the
// operations and keeps the first error, so that a whole graph needs one check.
//
// An op's function takes a scope, the op's inputs, its required attributes, and then options for the others.
// It returns the op's outputs, or the operation if there are none, and leaves a failure in the scope.
// TensorFlow's reference describes the ops, under tf.raw_ops.
//
// Scope.AddOperation adds any other op, such as one from a library that the program loads.
package op

//go:generate go run ./internal/generate wrappers.go

import (
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/tfplasma/tfplasma/go/tf"
)

// A Scope adds operations to a graph. After an error, it and all scopes derived from the same root
// add nothing more, and the functions of this package return zero values.
type Scope struct {
	*builder
	namespace    string
	dependencies []*tf.Operation
	device       string
}

// A builder is what the scopes of one graph share.
type builder struct {
	graph *tf.Graph

	mutex      sync.Mutex
	err        error
	namespaces map[string]bool
	suffixes   map[string]int // The last number that unique tried for each name.
}

// NewScope returns a scope for a new graph.
func NewScope() *Scope { return NewScopeWithGraph(tf.NewGraph()) }

// NewScopeWithGraph returns a scope that adds to g.
func NewScopeWithGraph(g *tf.Graph) *Scope {
	return &Scope{builder: &builder{graph: g, namespaces: map[string]bool{}, suffixes: map[string]int{}}}
}

// unique appends _1, _2 and so on to a name until it is not taken.
func (b *builder) unique(name string, taken func(string) bool) string {
	candidate := name
	for taken(candidate) {
		b.suffixes[name]++
		candidate = fmt.Sprintf("%s_%d", name, b.suffixes[name])
	}
	return candidate
}

// AddOperation adds the operation that args describes, with the scope's namespace before its name, and
// returns it. Without a name it is called by its type, and a number if that is taken. If this call or
// an earlier one has failed, it returns nil, and Err has the reason.
func (s *Scope) AddOperation(args tf.OpSpec) *tf.Operation {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err != nil {
		return nil
	}
	if args.Name != "" {
		args.Name = path.Join(s.namespace, args.Name)
	} else {
		taken := func(name string) bool { return s.graph.Operation(name) != nil }
		args.Name = s.unique(path.Join(s.namespace, args.Type), taken)
	}
	args.ControlDependencies = slices.Concat(args.ControlDependencies, s.dependencies)
	if args.Device == "" {
		args.Device = s.device
	}
	var added *tf.Operation
	added, s.err = s.graph.AddOperation(args)
	return added
}

// SubScope returns a scope whose operations' names begin with namespace, and a number if an earlier
// SubScope took it.
func (s *Scope) SubScope(namespace string) *Scope {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	derived := *s
	taken := func(name string) bool { return s.namespaces[name] }
	derived.namespace = s.unique(path.Join(s.namespace, namespace), taken)
	s.namespaces[derived.namespace] = true
	return &derived
}

// WithControlDependencies returns a scope whose operations also run after ops.
func (s *Scope) WithControlDependencies(ops ...*tf.Operation) *Scope {
	derived := *s
	derived.dependencies = slices.Concat(s.dependencies, ops)
	return &derived
}

// WithDevice returns a scope whose operations ask for device, such as "/gpu:0". If it is empty,
// TensorFlow chooses.
func (s *Scope) WithDevice(device string) *Scope {
	derived := *s
	derived.device = device
	return &derived
}

// Device returns the device that the scope's operations ask for.
func (s *Scope) Device() string { return s.device }

// Err returns the first error of any scope that shares this one's root, or nil.
func (s *Scope) Err() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.err
}

// UpdateErr records that building op failed, unless err is nil or there is an error already.
func (s *Scope) UpdateErr(op string, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err == nil && err != nil {
		s.err = fmt.Errorf("cannot add %s: %w", op, err)
	}
}

// Finalize returns the graph, or the first error. The scope cannot be used afterwards.
func (s *Scope) Finalize() (*tf.Graph, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err != nil {
		return nil, s.err
	}
	s.err = tf.FailedPrecondition.Errorf("the scope has been finalized")
	return s.graph, nil
}
