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
