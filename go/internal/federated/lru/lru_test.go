package lru

import (
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func TestTheLeastRecentlyUsedGoFirst(t *testing.T) {
	dropped := ""
	cache := New[string](4, func(value string) { dropped += value })
	for _, key := range []string{"a", "b", "c"} {
		cache.Add(key, key, 1)
	}
	value, found := cache.Get("a")
	check.Equal(t, []any{value, found}, []any{"a", true})
	cache.Add("d", "d", 2)
	check.Equal(t, dropped, "b")
	cache.Add("e", "e", 5)
	check.Equal(t, dropped, "be")
	cache.SetLimit(3)
	check.Equal(t, dropped, "bec")
	cache.Add("a", "A", 1)
	cache.Clear()
	check.Equal(t, []any{dropped, cache.Len()}, []any{"becadA", 0})
}
