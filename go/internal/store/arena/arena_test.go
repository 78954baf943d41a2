package arena

import (
	"bytes"
	"errors"
	"os"
	"regexp"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
)

func newArena(t interface {
	check.T
	Cleanup(func())
}, capacity int64,
) *Arena {
	a, err := New(capacity, "", false)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, a.Close()) })
	return a
}

func allocate(t check.T, a *Arena, size int64) (offset int64, cold bool) {
	offset, back, err := a.Allocate(size)
	check.OK(t, err)
	if back != nil {
		check.OK(t, back())
	}
	return offset, back != nil
}

func resident(t check.T, a *Arena) int64 {
	var stat unix.Stat_t
	check.OK(t, unix.Fstat(a.FD(), &stat))
	return stat.Blocks * 512
}

func TestLiveRangesAreBackedAndNeverDisturbed(t *testing.T) {
	const capacity = 12 << 20
	check.Property(t, func(t *rapid.T) {
		a := newArena(t, capacity)
		type block struct {
			extent
			mark []byte
		}
		var live []block
		var used int64
		var locks []int64
		ends := func(b block) [][]byte {
			all := a.Bytes()[b.start:b.end]
			return [][]byte{all[:min(len(all), len(b.mark))], all[max(0, len(all)-len(b.mark)):]}
		}
		t.Repeat(map[string]func(*rapid.T){
			"allocate": func(t *rapid.T) {
				size := rapid.Int64Range(1, 1<<rapid.IntRange(0, 23).Draw(t, "bits")).Draw(t, "size")
				if used+size > capacity {
					t.Skip("full")
				}
				offset, _ := allocate(t, a, size)
				check.Equal(t, offset%Alignment, 0)
				b := block{extent{offset, offset + size}, bytes.Repeat([]byte{byte(len(live)%255 + 1)}, 5000)}
				for _, other := range live {
					check.Equal(t, b.intersect(other.extent).size() > 0, false)
				}
				before := resident(t, a)
				for _, end := range ends(b) {
					copy(end, b.mark)
				}
				check.Equal(t, resident(t, a), before) // Touching it took no new page.
				live, used = append(live, b), used+size
			},
			"free": func(t *rapid.T) {
				if len(live) == 0 {
					t.Skip("empty")
				}
				i := rapid.IntRange(0, len(live)-1).Draw(t, "index")
				a.Free(live[i].start, live[i].size())
				used -= live[i].size()
				live = slices.Delete(live, i, i+1)
			},
			"lock": func(t *rapid.T) {
				piece := rapid.Int64Range(0, 1).Draw(t, "piece")
				check.OK(t, a.PageLock(piece))
				locks = append(locks, piece)
			},
			"unlock": func(t *rapid.T) {
				if len(locks) == 0 {
					t.Skip("none")
				}
				a.PageUnlock(locks[0])
				locks = locks[1:]
			},
			"cool": func(*rapid.T) { a.coolTo(0) },
			"": func(t *rapid.T) {
				check.Equal(t, resident(t, a) >= a.PageLocked(), true)
				for _, b := range live {
					for _, end := range ends(b) {
						check.Equal(t, bytes.HasPrefix(b.mark, end), true)
					}
				}
			},
		})
		for _, b := range live {
			a.Free(b.start, b.size())
		}
		for _, piece := range locks {
			a.PageUnlock(piece)
		}
		a.coolTo(0)
		check.Equal(t, resident(t, a), 0)
		check.Equal(t, a.free.byStart.Len(), 1)
	})
}

func TestReusesWarmMemoryUntilItIsIdle(t *testing.T) {
	a := newArena(t, 100<<30)
	check.Equal(t, resident(t, a), 0)
	first, cold := allocate(t, a, 8<<20)
	check.Equal(t, cold, true)
	a.Free(first, 8<<20)
	a.CoolIfIdle()
	second, cold := allocate(t, a, 8<<20)
	check.Equal(t, []any{second, cold}, []any{first, false})
	a.Free(second, 8<<20)
	a.CoolIfIdle()
	a.CoolIfIdle()
	check.Equal(t, resident(t, a), 0)
}

func TestFragmentationNeitherFailsNorBloats(t *testing.T) {
	const capacity = 32 << 20
	a := newArena(t, capacity)
	// Each round leaves gaps that are too small for the next.
	kept := int64(0)
	for size := int64(64 << 10); size <= capacity/4; size *= 2 {
		var offsets []int64
		for range (capacity - kept) / size {
			offset, _ := allocate(t, a, size)
			offsets = append(offsets, offset)
		}
		if got := resident(t, a); got > a.budget+shm.HugePage {
			t.Fatalf("%d bytes are resident, and the budget is %d", got, a.budget)
		}
		for i, offset := range offsets {
			if i%8 == 0 {
				kept += size
			} else {
				a.Free(offset, size)
			}
		}
	}
}

func TestLargeRangesGetHugePages(t *testing.T) {
	a := newArena(t, 64<<20)
	probe := newArena(t, 64<<20)
	check.OK(t, probe.file.fallocate(0, extent{0, shm.HugePage}))
	if err := unix.Madvise(probe.Bytes()[:shm.HugePage], unix.MADV_COLLAPSE); errors.Is(err, unix.EINVAL) {
		t.Skip("needs a machine whose kernel has huge pages for shared memory (MADV_COLLAPSE)")
	}
	offset, _ := allocate(t, a, 16<<20)
	clear(a.Bytes()[offset:][:16<<20])
	rollup, err := os.ReadFile("/proc/self/smaps_rollup")
	check.OK(t, err)
	if !regexp.MustCompile(`ShmemPmdMapped: +\d{5,} kB`).Match(rollup) {
		t.Fatalf("the range is not on huge pages:\n%s", rollup)
	}
}

func TestPagesThatCannotBePunchedAreReused(t *testing.T) {
	const capacity = 16 << 20
	a, warnings := newArena(t, capacity), 0
	a.file.punchMode = unix.FALLOC_FL_COLLAPSE_RANGE
	a.OnPunchFailure = func(error) { warnings++ }
	for round := range 5 {
		offset, cold := allocate(t, a, capacity)
		check.Equal(t, cold, round == 0)
		a.Free(offset, capacity)
		a.CoolIfIdle()
		a.CoolIfIdle()
	}
	check.Equal(t, warnings, 1)
	check.Equal(t, a.Resident(), resident(t, a))
}
