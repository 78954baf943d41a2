// Package printable makes text that a client chose safe to show.
package printable

import (
	"strconv"
	"strings"
)

// Text writes control characters, invisible ones, invalid bytes and backslashes as Go's escapes.
// Different texts stay different.
func Text(text string) string {
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}
