package bytesize

import (
	"strconv"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "100": 100, "010": 10, "2GiB": 2 << 30, "2gi": 2 << 30, "2G": 2e9, "500 MB": 5e8,
		"500\u00a0MB": 5e8, "1e9": 1e9, "1e+09": 1e9, "1_000_000": 1e6, "1.5KiB": 1536, " 7 b\r\n": 7,
		"105000000.0": 105e6, ".5k": 500, "9223372036854775807": 1<<63 - 1,
	} {
		got, err := Parse(text)
		check.OK(t, err)
		check.Equal(t, got, want)
	}
	for _, text := range []string{"", "-1", "GiB", "1,5G", "1__0", "0x10", "2 Gbit", "1e", "1iB"} {
		_, err := Parse(text)
		check.Fails(t, err, nil, "is not a size")
	}
	_, err := Parse("1e19")
	check.Fails(t, err, nil, "too large")
}

func TestFormat(t *testing.T) {
	for size, want := range map[int64]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 64 << 20: "64 MiB"} {
		check.Equal(t, Format(size), want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1_0.5e3 MiB")
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := Parse(text); err == nil {
			again, err := Parse(strconv.FormatInt(size, 10))
			check.OK(t, err)
			check.Equal(t, again, size)
		}
	})
}
