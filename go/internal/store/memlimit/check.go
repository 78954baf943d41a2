package memlimit

import (
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// Check returns an error unless size more bytes fit within every limit, and leave the store and its
// clients enough to go on. Small needs may use half of that.
func Check(size int64) error {
	for _, limit := range Limits() {
		reserve := min(max(limit.Size/32, 16<<20), 256<<20)
		if size < 1<<20 {
			reserve /= 2
		}
		if size > limit.Room-reserve {
			return status.Errorf(status.ResourceExhausted, "out of memory: need %s, and %s of %s has %s to spare",
				bytesize.Format(size), limit.Name, bytesize.Format(limit.Size), bytesize.Format(max(limit.Room-reserve, 0)))
		}
	}
	return nil
}
