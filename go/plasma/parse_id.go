package plasma

import (
	"encoding/hex"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// ParseObjectID returns the ID that text spells: forty hexadecimal digits in either case, as ObjectID.String
// gives them, or inside "ObjectID(...)", as Python prints them. It ignores a leading "0x" and surrounding
// white space, and fails with ErrInvalid for any other text.
func ParseObjectID(text string) (id ObjectID, err error) {
	digits := strings.ToLower(strings.TrimSpace(text))
	if inner, found := strings.CutPrefix(digits, "objectid("); found && strings.HasSuffix(inner, ")") {
		digits = strings.TrimSuffix(inner, ")")
	}
	decoded, err := hex.DecodeString(strings.TrimPrefix(digits, "0x"))
	if err != nil || len(decoded) != len(id) {
		return id, wire.Errorf(wire.InvalidArgument,
			"an id has %d hexadecimal digits, unlike %.100q", 2*len(id), text)
	}
	return ObjectID(decoded), nil
}

// MarshalText returns the ID in hexadecimal, which is also how it appears in JSON. It never fails.
func (id ObjectID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText sets the ID from text. It accepts what ParseObjectID does, and changes nothing if that fails.
func (id *ObjectID) UnmarshalText(text []byte) error {
	parsed, err := ParseObjectID(string(text))
	if err == nil {
		*id = parsed
	}
	return err
}
