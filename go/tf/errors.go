package tf

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// A Code is TensorFlow's status code. It is itself an error: match it with errors.Is. Its methods are:
//
//   - Error() string returns the code's name, such as "NOT_FOUND".
//   - Errorf(format string, args ...any) error is fmt.Errorf with this code. The result also matches package
//     plasma's error of that code.
type Code = tfcode.Code

// The status codes.
const (
	OK                 = tfcode.OK
	Cancelled          = tfcode.Cancelled
	Unknown            = tfcode.Unknown
	InvalidArgument    = tfcode.InvalidArgument
	DeadlineExceeded   = tfcode.DeadlineExceeded
	NotFound           = tfcode.NotFound
	AlreadyExists      = tfcode.AlreadyExists
	PermissionDenied   = tfcode.PermissionDenied
	ResourceExhausted  = tfcode.ResourceExhausted
	FailedPrecondition = tfcode.FailedPrecondition
	Aborted            = tfcode.Aborted
	OutOfRange         = tfcode.OutOfRange
	Unimplemented      = tfcode.Unimplemented
	Internal           = tfcode.Internal
	Unavailable        = tfcode.Unavailable
	DataLoss           = tfcode.DataLoss
	Unauthenticated    = tfcode.Unauthenticated
)

// CodeOf returns the code of an error of this package or of package plasma.
// It is OK for nil, and Unknown for any other error.
func CodeOf(err error) Code { return tfcode.Of(err) }

func invalid(format string, args ...any) error { return InvalidArgument.Errorf(format, args...) }

func contextError(ctx context.Context, what string) error {
	code := Cancelled
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		code = DeadlineExceeded
	}
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return tfcode.Foreign(code, fmt.Errorf("%s: %w: %w", what, ctx.Err(), cause))
	}
	return tfcode.Foreign(code, fmt.Errorf("%s: %w", what, ctx.Err()))
}

// call runs a function of the C API with a new status, and returns that status as an error.
func call(function func(*C.TF_Status)) error {
	outcome := C.TF_NewStatus()
	defer C.TF_DeleteStatus(outcome)
	function(outcome)
	code := Code(C.TF_GetCode(outcome))
	if code == OK {
		return nil
	}
	// Package plasma's errors describe a store or a queue. TensorFlow's own queues say "is closed".
	text := C.GoString(C.TF_Message(outcome))
	if code == InvalidArgument || bool(C.tfgo_is_from_store(outcome)) || strings.Contains(text, "is closed") {
		return code.Errorf("%s", text)
	}
	return tfcode.Foreign(code, errors.New(text))
}
