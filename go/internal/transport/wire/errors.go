package wire

import (
	"errors"
	"fmt"
)

// Error makes a Code an error, so that errors.Is(err, NotFound) works.
func (c Code) Error() string {
	if text, ok := codeTexts[c]; ok {
		return text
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

// Redirect returns the error that answers a request with the grant. Its text is the grant's encoding.
func (g Grant) Redirect() error { return Errorf(UseLane, "%s", []byte(g.Append(nil))) }

// GrantIn undoes Redirect. It returns false for any other error.
func GrantIn(err error) (Grant, bool) {
	if CodeOf(err) != UseLane {
		return Grant{}, false
	}
	body := NewReader([]byte(err.Error()))
	return ReadGrant(&body), body.Err() == nil
}
