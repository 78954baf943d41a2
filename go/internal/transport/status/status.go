// Package status makes errors that carry one of the protocol's codes. It serves code that needs nothing else
// of package wire.
package status

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// A Code is the kind of an error. It is itself an error, so that errors.Is(err, NotFound) works.
type Code = wire.Code

// Errorf is like fmt.Errorf, but the error also matches code.
func Errorf(code Code, format string, args ...any) error { return wire.Errorf(code, format, args...) }

// CodeOf returns the code of err: OK for nil, and Internal for an error that has none.
func CodeOf(err error) Code { return wire.CodeOf(err) }
