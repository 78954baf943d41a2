package wire

import (
	"slices"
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
