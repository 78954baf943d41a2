package storedata_test

import (
	"strings"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/federated/storedata"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func FuzzStoreURI(f *testing.F) {
	f.Add("plasma://" + strings.Repeat("a1", 20) + "," + strings.Repeat("B2", 20) + "?batch=8")
	f.Fuzz(func(t *testing.T, uri string) {
		ids, batch, err := storedata.ParseURI(uri)
		if err != nil {
			check.Fails(t, err, tfcode.InvalidArgument)
			return
		}
		check.Equal(t, len(ids), strings.Count(uri, ",")+1)
		check.Equal(t, batch > 0, strings.Contains(uri, "?"))
	})
}
