package main

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// A catalog is a listing in the order of its ids. A command may name thousands of them, so it must not search the
// whole listing for each.
type catalog []plasma.ObjectInfo

func newCatalog(listing []plasma.ObjectInfo) catalog {
	slices.SortFunc(listing, func(a, b plasma.ObjectInfo) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	return listing
}

// withPrefix returns the objects whose id starts with what a user has typed.
func (c catalog) withPrefix(typed string) catalog {
	digits := strings.ToLower(typed)
	if id, err := plasma.ParseObjectID(typed); err == nil {
		digits = id.String()
	}
	c = c[sort.Search(len(c), func(i int) bool { return c[i].ID.String() >= digits }):]
	return c[:sort.Search(len(c), func(i int) bool { return !strings.HasPrefix(c[i].ID.String(), digits) })]
}

func (c catalog) withAnyPrefix(typed []string) catalog {
	var matches []plasma.ObjectInfo
	for _, prefix := range slices.Compact(slices.Sorted(slices.Values(typed))) {
		matches = append(matches, c.withPrefix(prefix)...)
	}
	return slices.CompactFunc(newCatalog(matches), func(a, b plasma.ObjectInfo) bool { return a.ID == b.ID })
}

// pick returns the one object whose id starts with prefix. It fails if there are none or several.
func (c catalog) pick(prefix string) (none plasma.ObjectInfo, _ error) {
	switch matches := c.withPrefix(prefix); {
	case len(matches) == 0 || prefix == "":
		return none, fmt.Errorf("no object's id starts with %q: tfplasma ls shows them", prefix)
	case len(matches) > 1:
		return none, fmt.Errorf("the ids of %d objects start with %q: give more digits", len(matches), prefix)
	default:
		return matches[0], nil
	}
}
