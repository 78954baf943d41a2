package tf

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// A Code is TensorFlow's status code. It is itself an error: match it with errors.Is.
type Code int

// The status codes.
const (
	OK Code = iota
	Cancelled
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

var codeNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
	"ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
	"OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

func (c Code) Error() string {
	if c < 0 || int(c) >= len(codeNames) {
		return fmt.Sprintf("status %d", int(c))
	}
	return codeNames[c]
}

// Errorf is fmt.Errorf with a code. The result also matches package plasma's error of that code.
func (c Code) Errorf(format string, args ...any) error {
	return &codedError{c, status.Errorf(status.Code(c), format, args...)}
}

type codedError struct {
	code Code
	error
}

func (e *codedError) Unwrap() []error { return []error{e.code, e.error} }

// CodeOf returns the code of an error of this package or of package plasma.
// It is OK for nil, and Unknown for any other error.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	if code, ok := errors.AsType[status.Code](err); ok {
		return Code(code)
	}
	return Unknown
}

func invalid(format string, args ...any) error { return InvalidArgument.Errorf(format, args...) }

func contextError(ctx context.Context, what string) error {
	code := Cancelled
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		code = DeadlineExceeded
	}
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return code.Errorf("%s: %w: %w", what, ctx.Err(), cause)
	}
	return code.Errorf("%s: %w", what, ctx.Err())
}

// call runs a function of the C API, and returns its status.
func call(function func(*C.TF_Status)) error {
	outcome := C.TF_NewStatus()
	defer C.TF_DeleteStatus(outcome)
	function(outcome)
	if code := Code(C.TF_GetCode(outcome)); code != OK {
		return code.Errorf("%s", C.GoString(C.TF_Message(outcome)))
	}
	return nil
}
