package wire

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

// A getRecorder serves only gets.
type getRecorder struct {
	Handler
	last GetRequest
}

func (g *getRecorder) HandleGet(_ uint32, request GetRequest) error {
	g.last = request
	return nil
}

func TestDispatchingAGetAllocatesNothing(t *testing.T) {
	ids, handler, scratch := []ID{{1}, {2}}, new(getRecorder), new([]ID)
	encoded := GetRequest{Wait: true, IDs: ids}.Append(nil)
	allocations := testing.AllocsPerRun(100, func() {
		body := NewReader(encoded)
		body.ReuseIDs(scratch)
		if err := Dispatch(handler, nil, KindOfGet, 1, &body); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 || !handler.last.Wait || !slices.Equal(handler.last.IDs, ids) {
		t.Errorf("got %v with %v allocations", handler.last, allocations)
	}
}

// A queue's handle in a saved graph has these bytes.
func TestTheEncodingOfASpecNeverChanges(t *testing.T) {
	spec := Spec{Barrier, "q", true, 2, 3, 4, 5, []Component{{"x", Int64, Shape{6}}}}
	const want = "01 0100000071 01 0200000000000000 0300000000000000 0400000000000000 0500000000000000 " +
		"01000000 0100000078 09 01 01000000 0600000000000000"
	if got := hex.EncodeToString(spec.Append(nil)); got != strings.ReplaceAll(want, " ", "") {
		t.Errorf("got %s, want %s", got, want)
	}
}
