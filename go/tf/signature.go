package tf

// #include "shim.h"
import "C"

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Callable is one signature of a loaded SavedModel. It is safe for concurrent use, and lasts as long as the model's
// Session.
type Callable struct {
	Signature
	name        string
	session     *Session
	feeds       map[string]Output
	outputNames []string
	fetches     []Output
	hasEffects  bool
}

// Signature returns the model's signature with this name, which is usually "serving_default". It fails with NotFound if
// there is none, and with InvalidArgument if one of its inputs or outputs is not a dense tensor.
func (m *SavedModel) Signature(name string) (*Callable, error) {
	signature, found := m.Signatures[name]
	if !found {
		known := slices.Sorted(maps.Keys(m.Signatures))
		return nil, NotFound.Errorf("the model has no signature %q, only %q", name, known)
	}
	c := &Callable{Signature: signature, name: name, session: m.Session, feeds: map[string]Output{}}
	for input, info := range signature.Inputs {
		feed, err := m.denseOutput(info)
		if err != nil {
			return nil, fmt.Errorf("input %q of signature %q: %w", input, name, err)
		}
		c.feeds[input] = feed
	}
	c.outputNames = slices.Sorted(maps.Keys(signature.Outputs))
	for _, output := range c.outputNames {
		fetch, err := m.denseOutput(signature.Outputs[output])
		if err != nil {
			return nil, fmt.Errorf("output %q of signature %q: %w", output, name, err)
		}
		c.fetches = append(c.fetches, fetch)
		c.hasEffects = c.hasEffects || bool(C.tfgo_has_effects(m.Graph.c, fetch.Op.c))
	}
	return c, nil
}

func (m *SavedModel) denseOutput(info TensorInfo) (Output, error) {
	if info.Name == "" {
		return Output{}, invalid("it is a ragged or sparse tensor. Export the model with its parts, or a padded tensor")
	}
	return m.Graph.Output(info.Name)
}

// HasEffects reports whether a call may change something that lasts, such as a variable, a file or a random generator.
func (c *Callable) HasEffects() bool { return c.hasEffects }

// Call runs the signature on inputs by name, and returns its outputs, which the caller must close. The name of a lone
// input may be "".
//
// An input may lie in a store, or in a Go slice, which must then stay unchanged until the outputs are closed. It is not
// copied, unless it holds strings, is not 64-byte aligned, or is a slice that a model with effects might keep.
//
// Call fails with InvalidArgument, and lists what the signature takes, if a name, type or shape is wrong. Otherwise it
// fails, and ends with ctx, as Session.RunContext does.
func (c *Callable) Call(ctx context.Context, inputs map[string]plasma.Tensor) (*Outputs, error) {
	feeds := make(map[Output]*Tensor, len(inputs))
	for name, input := range inputs {
		feed, err := c.feedFor(name, input)
		if err != nil {
			return nil, err
		}
		if feeds[feed], err = fromPlasma(input, !c.hasEffects); err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
		defer feeds[feed].Close()
	}
	for name, feed := range c.feeds {
		if feeds[feed] == nil {
			return nil, c.refuse("input %q is missing", name)
		}
	}
	fetched, err := c.session.RunContext(ctx, feeds, c.fetches, nil)
	if err != nil {
		return nil, err
	}
	return &Outputs{c.outputNames, fetched}, nil
}

func (c *Callable) feedFor(name string, input plasma.Tensor) (Output, error) {
	if name == "" && len(c.feeds) == 1 {
		for name = range c.feeds {
			break
		}
	}
	switch info, known := c.Inputs[name]; {
	case !known:
		return Output{}, c.refuse("there is no input %q", name)
	case DataType(input.DType()) != info.DType:
		return Output{}, c.refuse("input %q must be %s, not %s", name, plasma.DType(info.DType), input.DType())
	case !info.Shape.IsCompatibleWith(MakeShape(input.Shape()...)):
		return Output{}, c.refuse("input %q must have shape %s, not %v", name, info.Shape, input.Shape())
	}
	return c.feeds[name], nil
}

func (c *Callable) refuse(format string, args ...any) error {
	var takes []string
	for _, name := range slices.Sorted(maps.Keys(c.Inputs)) {
		takes = append(takes, fmt.Sprintf("%q %s %s", name, plasma.DType(c.Inputs[name].DType), c.Inputs[name].Shape))
	}
	return invalid("%s. Signature %q takes: %s", fmt.Sprintf(format, args...), c.name, strings.Join(takes, ", "))
}

// Outputs are the results of a Callable's Call.
type Outputs struct {
	names   []string
	tensors []*Tensor
}

// Names returns the names of the outputs, sorted.
func (o *Outputs) Names() []string { return slices.Clone(o.names) }

// Tensor returns the output with this name. Only strings are copied, so any other must not be used after Close. It
// fails with NotFound if there is no such output, and as Tensor.ToPlasma does.
func (o *Outputs) Tensor(name string) (plasma.Tensor, error) {
	index := slices.Index(o.names, name)
	if index < 0 {
		return plasma.Tensor{}, NotFound.Errorf("there is no output %q, only %q", name, o.names)
	}
	return o.tensors[index].ToPlasma()
}

// Close frees the outputs. Further calls do nothing, and neither does one on nil.
func (o *Outputs) Close() {
	if o != nil {
		for _, tensor := range o.tensors {
			tensor.Close()
		}
	}
}
