package plasmaproto

import (
	"fmt"
	"os"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
)

// alignedLength returns a length of at least size with which the next mapping of process pid is
// likely to start at a multiple of 2 MiB.
//
// Only such a mapping gets huge pages, and a Plasma client leaves the address to Linux, which
// puts it at the top of the highest gap that fits. A wrong guess only costs speed.
func alignedLength(pid int32, size int64) int64 {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	length := size
	var previousEnd int64
	for line := range strings.Lines(string(maps)) {
		var start, end int64
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil || strings.HasSuffix(line, "[stack]\n") {
			break
		}
		if padded := size + (start-size)%shm.HugePage; padded >= size && start-previousEnd >= padded {
			length = padded
		}
		previousEnd = end
	}
	return length
}
