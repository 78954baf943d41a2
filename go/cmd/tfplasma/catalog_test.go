package main

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func TestACatalogFindsWhatASearchOfEveryIDFinds(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		starts := rapid.SliceOfDistinct(rapid.SampledFrom([]byte{0x00, 0x0a, 0xa0, 0xaa, 0xab, 0xff}), rapid.ID)
		typed := rapid.SliceOf(rapid.StringMatching(`[0aAbfz]{0,3}`)).Draw(t, "prefixes")
		var listing, wanted []plasma.ObjectInfo
		for _, start := range starts.Draw(t, "ids") {
			info := plasma.ObjectInfo{ID: plasma.ObjectID{start}}
			listing = append(listing, info)
			if slices.ContainsFunc(typed, func(prefix string) bool {
				return strings.HasPrefix(info.ID.String(), strings.ToLower(prefix))
			}) {
				wanted = append(wanted, info)
			}
		}
		all := newCatalog(listing)
		check.Equal(t, all.withAnyPrefix(typed), newCatalog(wanted))
		for _, info := range all {
			check.Equal(t, check.Must(all.pick("ObjectID("+info.ID.String()+")")), info)
		}
	})
}
