package memlimit

import (
	"cmp"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Check returns a ResourceExhausted error unless size more bytes fit within every limit, and leave a
// reserve for the store and its clients to go on with. A size under 1 MiB may use half of the reserve.
func Check(size int64) error {
	for _, limit := range Limits() {
		reserve := min(max(limit.Size/32, 16<<20), 256<<20)
		if size < 1<<20 {
			reserve /= 2
		}
		if size > limit.Room-reserve {
			return wire.Errorf(wire.ResourceExhausted, "out of memory: need %s, and %s of %s has %s to spare",
				bytesize.Format(size), limit.Name, bytesize.Format(limit.Size),
				bytesize.Format(max(limit.Room-reserve, 0)))
		}
	}
	return nil
}

// Smallest returns the size of the tightest limit.
func Smallest() int64 {
	return slices.MinFunc(Limits(), func(a, b Limit) int { return cmp.Compare(a.Size, b.Size) }).Size
}
