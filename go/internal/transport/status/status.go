// Package status defines the errors that cross the store's socket.
package status

import (
	"errors"
	"fmt"
)

// A Code is the kind of an error. The numbers are TensorFlow's and gRPC's.
// A Code is itself an error, so that errors.Is(err, NotFound) works.
type Code uint32

// The codes in use.
const (
	OK                 Code = 0
	Cancelled          Code = 1
	InvalidArgument    Code = 3
	WaitEnded          Code = 4 // The answer to a cancel. The client knows whether a deadline caused it.
	NotFound           Code = 5
	AlreadyExists      Code = 6
	ResourceExhausted  Code = 8
	FailedPrecondition Code = 9
	Aborted            Code = 10
	OutOfRange         Code = 11
	Unimplemented      Code = 12
	Internal           Code = 13
	Unavailable        Code = 14
)

var names = map[Code]string{
	OK:                 "ok",
	Cancelled:          "cancelled",
	InvalidArgument:    "invalid argument",
	WaitEnded:          "the wait was ended",
	NotFound:           "not found",
	AlreadyExists:      "already exists",
	ResourceExhausted:  "resource exhausted",
	FailedPrecondition: "failed precondition",
	Aborted:            "aborted",
	OutOfRange:         "out of range",
	Unimplemented:      "unimplemented",
	Internal:           "internal error",
	Unavailable:        "unavailable",
}

func (c Code) Error() string {
	if name, ok := names[c]; ok {
		return name
	}
	return fmt.Sprintf("status %d", uint32(c))
}

type codedError struct {
	code  Code
	cause error
}

func (e *codedError) Error() string   { return e.cause.Error() }
func (e *codedError) Unwrap() []error { return []error{e.code, e.cause} }

// Errorf is fmt.Errorf with a code.
func Errorf(code Code, format string, args ...any) error {
	return &codedError{code, fmt.Errorf(format, args...)}
}

// CodeOf returns the code of err: OK for nil, and Internal for an error that has none.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	return Internal
}
