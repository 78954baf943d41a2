// Package bytesize reads and writes byte counts as people do.
package bytesize

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const prefixes = "KMGTP"

// syntax matches a size in upper case. Its groups are the number, the prefix, and the I of a binary prefix.
var syntax = regexp.MustCompile(
	`^((?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:E\+?\d{1,2})?)[\s\p{Zs}]*(?:([` + prefixes + `])(I)?)?B?$`)

// Parse reads a size such as "2GiB", "2G", "500 MB", "1e9" or "1_000_000".
// K, M, G, T and P are powers of 1000; with an "i" they are powers of 1024. Case does not matter.
// It returns the number of bytes, rounded down, and fails if text is not a size or exceeds an int64.
func Parse(text string) (int64, error) {
	match := syntax.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size: write one like 2GiB, 500MB or 1000000", text)
	}
	size, _ := new(big.Rat).SetString(strings.ReplaceAll(match[1], "_", ""))
	if match[2] != "" {
		base := big.NewRat(1000, 1)
		if match[3] != "" {
			base.SetInt64(1024)
		}
		for range strings.Index(prefixes, match[2]) + 1 {
			size.Mul(size, base)
		}
	}
	whole := new(big.Int).Quo(size.Num(), size.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("%q is too large a size", text)
	}
	return whole.Int64(), nil
}

// Format writes a size for people, rounded to one decimal: "512 B", "64 MiB", "1.5 GiB".
func Format(size int64) string {
	value, unit := float64(size), "B"
	for _, prefix := range prefixes {
		if value < 1024 {
			break
		}
		value, unit = value/1024, string(prefix)+"iB"
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " + unit
}
