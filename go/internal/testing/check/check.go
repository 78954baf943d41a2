// Package check has the assertions that the tests share.
package check

import (
	"context"
	"errors"
	"flag"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// T is what testing.T and rapid.T have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// OK fails the test on an error.
func OK(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Must returns value, or panics if err is not nil.
func Must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// ErrorOf returns only the error of a call that should fail.
func ErrorOf[V any](_ V, err error) error { return err }

// Equal fails the test unless the values are deeply equal.
func Equal[V any](t T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// Fails requires an error that matches target, unless that is nil, and has each of the phrases.
func Fails(t T, err, target error, phrases ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("error %q does not say %q", err, phrase)
		}
	}
}

// Eventually waits until holds returns true, and fails the test after 30 seconds. what describes the
// condition in that failure.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// Within returns a context that ends after limit, or with the test.
func Within(t testing.TB, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// Property runs a property test, with a fixed seed unless -rapid.seed gives another.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		OK(t, seed.Set("1"))
	}
	OK(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, property)
}
