// Package memlimit says how much more memory this process can take. Linux kills a process that takes too
// much, and returns no error, so the store has to check first.
package memlimit

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Limit is one bound on memory.
type Limit struct {
	// Name describes the limit in error messages.
	Name string
	Size int64
	// Room is how many bytes are left, counting the file cache that Linux would drop.
	Room int64
}

// A layout names the files of one version of control groups.
type layout struct {
	limit, usage string
	cache        []string // Keys of memory.stat.
}

var (
	version1 = layout{
		"memory.limit_in_bytes", "memory.usage_in_bytes", []string{"total_inactive_file", "total_active_file"},
	}
	version2 = layout{"memory.max", "memory.current", []string{"inactive_file", "active_file"}}
)

type group struct {
	directory string
	layout
}

var ownGroups = sync.OnceValue(func() []group {
	return groupsIn(read("/proc/self/cgroup"), read("/proc/self/mountinfo"))
})

// Limits returns the machine's limit, and those of this process's control groups.
func Limits() []Limit { return limitsOf(read("/proc/meminfo"), ownGroups()) }

func limitsOf(meminfo string, groups []group) []Limit {
	machine := Limit{
		Name: "the machine's memory",
		Size: sum(meminfo, "MemTotal:") << 10,
		Room: sum(meminfo, "MemAvailable:", "SwapFree:") << 10,
	}
	if machine.Size == 0 {
		machine.Size, machine.Room = math.MaxInt64, math.MaxInt64
	}
	limits := []Limit{machine}
	for _, g := range groups {
		size, err := number(filepath.Join(g.directory, g.limit))
		if err != nil || size >= machine.Size {
			continue
		}
		usage, _ := number(filepath.Join(g.directory, g.usage))
		cache := sum(read(filepath.Join(g.directory, "memory.stat")), g.cache...)
		limits = append(limits, Limit{"the container's memory limit", size, size - usage + cache})
	}
	return limits
}

// groupsIn finds a process's memory control group and those above it, given the texts of its
// /proc/PID/cgroup and /proc/PID/mountinfo.
func groupsIn(memberships, mounts string) (groups []group) {
	for membership := range strings.Lines(memberships) {
		fields := strings.SplitN(strings.TrimSpace(membership), ":", 3)
		if len(fields) < 3 {
			continue
		}
		unified, path := fields[1] == "", fields[2]
		if !unified && !hasMemory(fields[1]) {
			continue
		}
		for mount := range strings.Lines(mounts) {
			before, after, _ := strings.Cut(mount, " - ")
			place, kind := strings.Fields(before), strings.Fields(after)
			if len(place) < 5 || len(kind) < 3 {
				continue
			}
			if unified && kind[0] == "cgroup2" {
				groups = append(groups, ancestry(place[3], place[4], path, version2)...)
			} else if !unified && kind[0] == "cgroup" && hasMemory(kind[2]) {
				groups = append(groups, ancestry(place[3], place[4], path, version1)...)
			}
		}
	}
	return groups
}

func hasMemory(list string) bool { return slices.Contains(strings.Split(list, ","), "memory") }

// ancestry returns the group at path and those above it, as far as a mount of root shows them.
func ancestry(root, mountPoint, path string, files layout) (groups []group) {
	relative, err := filepath.Rel(root, path)
	if err != nil || !filepath.IsLocal(relative) {
		return nil
	}
	for ; relative != "."; relative = filepath.Dir(relative) {
		groups = append(groups, group{filepath.Join(mountPoint, relative), files})
	}
	return append(groups, group{mountPoint, files})
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func number(path string) (int64, error) {
	return strconv.ParseInt(strings.TrimSpace(read(path)), 10, 64)
}

// sum adds the numbers that follow the keys at the start of a line.
func sum(text string, keys ...string) (total int64) {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && slices.Contains(keys, fields[0]) {
			value, _ := strconv.ParseInt(fields[1], 10, 64)
			total += value
		}
	}
	return total
}
