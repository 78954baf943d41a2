package arena

import (
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/memlimit"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
)

// addressShare is the part of `ulimit -v` that the file should stay within. A client maps it twice, and needs the
// rest for its own work.
const addressShare = 8

// spanFor returns the size of the file for a capacity. It fails if `ulimit -f` does not allow the capacity.
func spanFor(capacity int64) (int64, error) {
	fileLimit := roundDown(softLimit(unix.RLIMIT_FSIZE), shm.HugePage)
	if capacity > fileLimit {
		return 0, fmt.Errorf("ulimit -f allows a file of %s, and a capacity of %s needs more",
			bytesize.Format(softLimit(unix.RLIMIT_FSIZE)), bytesize.Format(capacity))
	}
	// The worst fragmentation grows with the logarithm of the largest size; 32 times covers it.
	ample, least := 32*capacity+1<<30, capacity+capacity/4+4*shm.HugePage
	span := max(min(ample, softLimit(unix.RLIMIT_AS)/addressShare), least)
	return min(roundUp(span, shm.HugePage), fileLimit, maxSpan), nil
}

// ComfortableCapacity returns the largest capacity that this process's `ulimit -v` and `ulimit -f` leave room for.
func ComfortableCapacity() int64 {
	return min(softLimit(unix.RLIMIT_AS)/addressShare, softLimit(unix.RLIMIT_FSIZE)) / 2
}

// ShareOfMemory returns a capacity that is a fraction of the memory which this process may use, but no more than
// ComfortableCapacity.
func ShareOfMemory(fraction float64) int64 {
	return min(int64(fraction*float64(memlimit.Smallest())), ComfortableCapacity())
}

func softLimit(resource int) int64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(resource, &limit) // It fails only for an unknown resource.
	return int64(min(limit.Cur, math.MaxInt64))
}
