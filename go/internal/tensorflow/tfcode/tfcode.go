// Package tfcode defines TensorFlow's status codes, which package tf exports as tf.Code. It needs no cgo, so
// packages that do not link TensorFlow can return errors with these codes too.
package tfcode

import (
	"errors"
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A Code is TensorFlow's status code. It is itself an error: match it with errors.Is.
type Code int

// Error returns the name of the code, such as "NOT_FOUND".
func (c Code) Error() string {
	if c < 0 || int(c) >= len(codeNames) {
		return fmt.Sprintf("status %d", int(c))
	}
	return codeNames[c]
}

// Errorf is fmt.Errorf with a code. The result also matches package plasma's error of that code.
func (c Code) Errorf(format string, args ...any) error {
	return &codedError{c, wire.Errorf(wire.Code(c), format, args...)}
}

// Foreign gives an error this code. The result matches none of package plasma's errors, because it is not about a
// store.
func Foreign(code Code, err error) error { return &codedError{code, err} }

type codedError struct {
	code Code
	error
}

func (e *codedError) Unwrap() []error { return []error{e.code, e.error} }

// Of returns the code of an error that Errorf or package plasma made.
// It is OK for nil, and Unknown for any other error.
func Of(err error) Code {
	if err == nil {
		return OK
	}
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	if code, ok := errors.AsType[wire.Code](err); ok {
		return Code(code)
	}
	return Unknown
}
