//go:build cgo

// Package fedtest writes federated values and computations for tests, and shows their results.
package fedtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

// Type parses TFF's notation. It returns nil for no text.
func Type(text string) federated.Type {
	if text == "" {
		return nil
	}
	return check.Must(federated.ParseType(text))
}

// Value converts a Go value to the type in that notation.
func Value(value any, t string) federated.Value {
	return check.Must(federated.NewValue(value, Type(t)))
}

// Tuple returns a struct without names.
func Tuple(values ...any) federated.Struct { return Value(values, "").(federated.Struct) }

// Apply returns a call of the intrinsic of that name, or of a function, on one argument or a tuple.
func Apply(function any, arguments ...any) federated.Call {
	if name, ok := function.(string); ok {
		function = federated.Intrinsic(name)
	}
	call := federated.Call{Function: function.(federated.Value)}
	if len(arguments) == 1 {
		call.Argument = Value(arguments[0], "")
	} else if len(arguments) > 1 {
		call.Argument = Tuple(arguments...)
	}
	return call
}

// X is the parameter of a Lambda.
const X = federated.Reference("x")

// Lambda returns a function of X, of that type.
func Lambda(signature string, result federated.Value) federated.Lambda {
	return federated.Lambda{Type: Type(signature), Parameter: string(X), Result: result}
}

// At selects from X.
func At(index int) federated.Value { return federated.Selection{Source: X, Index: index} }

// Show writes a value out, such as "<a=[1 2],{3,4}@clients,(5,6)>". The last is a sequence.
func Show(value federated.Value) string {
	var parts []string
	switch value := value.(type) {
	case federated.Struct:
		for _, element := range value {
			parts = append(parts, strings.TrimPrefix(element.Name+"="+Show(element.Value), "="))
		}
		return "<" + strings.Join(parts, ",") + ">"
	case federated.Placed:
		for _, member := range value.Members {
			parts = append(parts, Show(member))
		}
		if value.AllEqual {
			return parts[0] + "@" + string(value.Placement)
		}
		return "{" + strings.Join(parts, ",") + "}@" + string(value.Placement)
	case federated.Sequence:
		for element, err := range value.Elements(context.Background()) {
			parts = append(parts, Show(check.Must(element, err)))
		}
		return "(" + strings.Join(parts, ",") + ")"
	}
	return fmt.Sprint(value)
}

// A Driver calls an executor, and fails the test on an error.
type Driver struct {
	federated.Executor
	t testing.TB
}

// Drive closes the executor when the test ends.
func Drive(t testing.TB, executor federated.Executor) Driver {
	t.Cleanup(func() { _ = executor.Close() }) // Its worker may have gone.
	return Driver{executor, t}
}

func (d Driver) id(id federated.ValueID, err error) federated.ValueID {
	d.t.Helper()
	check.OK(d.t, err)
	return id
}

// Value creates a value, of the type that it suggests.
func (d Driver) Value(value any) federated.ValueID {
	d.t.Helper()
	return d.id(d.CreateValue(d.t.Context(), Value(value, "")))
}

// Call creates a call.
func (d Driver) Call(function, argument federated.ValueID) federated.ValueID {
	d.t.Helper()
	return d.id(d.CreateCall(d.t.Context(), function, argument))
}

// Struct creates a struct.
func (d Driver) Struct(elements ...federated.ValueID) federated.ValueID {
	d.t.Helper()
	return d.id(d.CreateStruct(d.t.Context(), elements...))
}

// Select creates a selection.
func (d Driver) Select(source federated.ValueID, index int) federated.ValueID {
	d.t.Helper()
	return d.id(d.CreateSelection(d.t.Context(), source, index))
}

// Gives requires what Show writes of a value.
func (d Driver) Gives(id federated.ValueID, want string) {
	d.t.Helper()
	value, err := d.Compute(d.t.Context(), id)
	check.OK(d.t, err)
	check.Equal(d.t, Show(value), want)
}

// Try creates a value, computes it and disposes it.
func (d Driver) Try(value federated.Value) (federated.Value, error) {
	id, err := d.CreateValue(d.t.Context(), value)
	if err != nil {
		return nil, err
	}
	value, err = d.Compute(d.t.Context(), id)
	return value, errors.Join(err, d.Dispose(id))
}
