// Package fedtest writes federated values and computations for tests, and shows their results. It needs no cgo.
// Package fedgraph writes TensorFlow functions.
package fedtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

// Type parses TFF's notation, and panics on an error. It returns nil for empty text.
func Type(text string) tffvalue.Type {
	if text == "" {
		return nil
	}
	return check.Must(tffvalue.ParseType(text))
}

// Value converts a Go value to the type that t gives in TFF's notation, and panics on an error.
func Value(value any, t string) tffvalue.Value {
	return check.Must(tffvalue.NewValue(value, Type(t)))
}

// Tuple returns a struct without names.
func Tuple(values ...any) tffvalue.Struct { return Value(values, "").(tffvalue.Struct) }

// Apply returns a call of a function, or of the intrinsic that a string names. Several arguments become one tuple.
func Apply(function any, arguments ...any) tffvalue.Call {
	if name, ok := function.(string); ok {
		function = tffvalue.Intrinsic(name)
	}
	call := tffvalue.Call{Function: function.(tffvalue.Value)}
	if len(arguments) == 1 {
		call.Argument = Value(arguments[0], "")
	} else if len(arguments) > 1 {
		call.Argument = Tuple(arguments...)
	}
	return call
}

// X refers to the parameter of a function that Lambda made.
const X = tffvalue.Reference("x")

// Lambda returns a function whose parameter is X. The signature is its type, and may be empty.
func Lambda(signature string, result tffvalue.Value) tffvalue.Lambda {
	return tffvalue.Lambda{Type: Type(signature), Parameter: string(X), Result: result}
}

// At returns the selection of an element of X.
func At(index int) tffvalue.Value { return tffvalue.Selection{Source: X, Index: index} }

// Show writes a value out, such as "<a=[1 2],{3,4}@clients,(5,6)>". The last is a sequence.
func Show(value tffvalue.Value) string {
	var parts []string
	switch value := value.(type) {
	case tffvalue.Struct:
		for _, element := range value {
			parts = append(parts, strings.TrimPrefix(element.Name+"="+Show(element.Value), "="))
		}
		return "<" + strings.Join(parts, ",") + ">"
	case tffvalue.Placed:
		for _, member := range value.Members {
			parts = append(parts, Show(member))
		}
		if value.AllEqual {
			return parts[0] + "@" + string(value.Placement)
		}
		return "{" + strings.Join(parts, ",") + "}@" + string(value.Placement)
	case tffvalue.Sequence:
		for element, err := range value.Elements(context.Background()) {
			parts = append(parts, Show(check.Must(element, err)))
		}
		return "(" + strings.Join(parts, ",") + ")"
	}
	return fmt.Sprint(value)
}

// A Driver calls an executor, and fails the test on an error.
type Driver struct {
	executor.Executor
	t testing.TB
}

// Drive returns a driver for the executor, and closes the executor when the test ends.
func Drive(t testing.TB, e executor.Executor) Driver {
	// Closing a remote executor fails if the test has stopped its worker.
	t.Cleanup(func() { _ = e.Close() })
	return Driver{e, t}
}

func (d Driver) id(id executor.ValueID, err error) executor.ValueID {
	d.t.Helper()
	check.OK(d.t, err)
	return id
}

// Value creates a value from a Go value, whose type is inferred.
func (d Driver) Value(value any) executor.ValueID {
	d.t.Helper()
	return d.id(d.CreateValue(d.t.Context(), Value(value, "")))
}

// Call creates a call.
func (d Driver) Call(function, argument executor.ValueID) executor.ValueID {
	d.t.Helper()
	return d.id(d.CreateCall(d.t.Context(), function, argument))
}

// Struct creates a struct.
func (d Driver) Struct(elements ...executor.ValueID) executor.ValueID {
	d.t.Helper()
	return d.id(d.CreateStruct(d.t.Context(), elements...))
}

// Select creates a selection.
func (d Driver) Select(source executor.ValueID, index int) executor.ValueID {
	d.t.Helper()
	return d.id(d.CreateSelection(d.t.Context(), source, index))
}

// Gives computes a value, and fails the test unless Show writes it as want.
func (d Driver) Gives(id executor.ValueID, want string) {
	d.t.Helper()
	value, err := d.Compute(d.t.Context(), id)
	check.OK(d.t, err)
	check.Equal(d.t, Show(value), want)
}

// Try creates a value, computes it and disposes it.
func (d Driver) Try(value tffvalue.Value) (tffvalue.Value, error) {
	id, err := d.CreateValue(d.t.Context(), value)
	if err != nil {
		return nil, err
	}
	value, err = d.Compute(d.t.Context(), id)
	return value, errors.Join(err, d.Dispose(id))
}

// RequireNoRetry fails the test if err has one of the two codes on which TFF's client retries for ever.
func RequireNoRetry(t check.T, err error) {
	t.Helper()
	if code := tfcode.Of(err); code == tfcode.FailedPrecondition || code == tfcode.Unavailable {
		t.Fatalf("got %v: %v", code, err)
	}
}

// Message writes a protocol buffer. The arguments are pairs of a field's number and its int, string or message.
func Message(fields ...any) *tfproto.Message {
	m := tfproto.New()
	for pair := range slices.Chunk(fields, 2) {
		switch id := protowire.Number(pair[0].(int)); value := pair[1].(type) {
		case int:
			m.Number(id, uint64(value))
		case string:
			m.Bytes(id, []byte(value))
		default:
			m.Child(id, value.(*tfproto.Message))
		}
	}
	return m
}

// RoundTrip serializes a value as one type, and deserializes it with the hint. It fails the test unless the result
// shows as want and has the type wantType.
func RoundTrip(t *testing.T, value any, as, hint, want, wantType string) tffvalue.Value {
	t.Helper()
	data, serializedType, err := tffvalue.Serialize(value, Type(as))
	check.OK(t, err)
	if as != "" {
		check.Equal(t, serializedType.String(), as)
	}
	decoded, decodedType, err := tffvalue.Deserialize(data, Type(hint))
	check.OK(t, err)
	check.Equal(t, []string{Show(decoded), decodedType.String()}, []string{want, wantType})
	return decoded
}
