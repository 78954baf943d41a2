// Package printable makes text that a client chose safe to show.
package printable

import (
	"strconv"
	"strings"
)

// Text returns text with its control characters, invisible characters, invalid bytes and backslashes
// written as Go's escapes. Different texts stay different.
func Text(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// Parse returns the text that Text writes as shown, or an error if there is none.
func Parse(shown string) (string, error) {
	return strconv.Unquote(`"` + strings.ReplaceAll(shown, `"`, `\"`) + `"`)
}
