package memlimit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func TestLimitsOfAGroupAndThoseAboveIt(t *testing.T) {
	mount := t.TempDir()
	for path, text := range map[string]string{
		"pod/box/memory.max": "max\n", "pod/memory.max": "1000\n", "pod/memory.current": "700\n",
		"pod/memory.stat": "shmem 500\nactive_file 30\ninactive_file 20\n",
	} {
		check.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(mount, path)), 0o700))
		check.OK(t, os.WriteFile(filepath.Join(mount, path), []byte(text), 0o600))
	}
	groups := groupsIn("0::/host/pod/box\n", "30 1 0:26 /host "+mount+" rw shared:4 - cgroup2 cgroup2 rw\n")
	check.Equal(t, limitsOf("MemTotal: 8 kB\nMemAvailable: 2 kB\nSwapFree: 1 kB\n", groups), []Limit{
		{"the machine's memory", 8192, 3072}, {"the container's memory limit", 1000, 350},
	})
}

func FuzzGroups(f *testing.F) {
	f.Add("4:cpu,memory:/a/b\n0::/\n", "1 2 0:3 / /mount rw - cgroup cgroup rw,memory\n")
	f.Fuzz(func(t *testing.T, memberships, mounts string) {
		for _, g := range groupsIn(memberships, mounts) {
			check.Equal(t, g.limit == version2.limit && !strings.Contains(mounts, "cgroup2"), false)
		}
	})
}
