package plasma_test

import (
	"bytes"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

// guardedSizes has one that is filled on the heap, and one in a mapping.
var guardedSizes = []int{100, 3 << 20}

// faults reports whether touch makes a bad access to memory.
func faults(touch func()) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	touch()
	return false
}

func TestASliceKeptFromBeforeTheSealChangesNothing(t *testing.T) {
	writer, reader := twoClients(t, 256<<20)
	for _, size := range guardedSizes {
		ones := bytes.Repeat([]byte{1}, size)
		var kept [][]byte
		var ids []plasma.ObjectID
		for range 40 {
			id := plasma.NewObjectID()
			draft := must(writer.Create(t.Context(), id, int64(size), []byte("m")))
			copy(draft.Data(), ones)
			for _, old := range kept {
				faults(func() { old[0] = 2 })
			}
			kept, ids = append(kept, draft.Data()), append(ids, id)
			check.OK(t, draft.Seal(t.Context()))
			check.Equal(t, kept[len(kept)-1][size-1], 1)
			kept[len(kept)-1][size-1] = 2
		}
		for _, id := range ids {
			object := get(t, reader, id)
			check.Equal(t, bytes.Equal(object.Data(), ones) && string(object.Metadata()) == "m", true)
		}
	}
}

func TestASliceKeptFromPutInPlaceChangesNothing(t *testing.T) {
	writer, reader := twoClients(t, 64<<20)
	in := must(writer.StagingArea(t.Context(), "a", plasma.StagingConfig{}))
	out := must(reader.StagingArea(t.Context(), "a", plasma.StagingConfig{}))
	for _, size := range guardedSizes {
		layout := []plasma.Component{{DType: plasma.Int8, Shape: []int64{int64(size)}}}
		for number := range byte(20) { // The later ones go through a lane.
			var kept []byte
			check.OK(t, in.PutInPlace(t.Context(), layout, func(tensors []plasma.Tensor) error {
				kept = tensors[0].Bytes()
				kept[0] = number
				return nil
			}))
			kept[0] = 99
			check.Equal(t, first[int8](must(out.Get(t.Context()))), int8(number))
		}
	}
}

func TestAClientFindsARestartedStoreAfterAChangeOfDirectory(t *testing.T) {
	config := store.Config{Capacity: 1 << 20, Socket: storetest.SocketPath(t)}
	running := must(store.Start(config))
	t.Chdir(filepath.Dir(config.Socket))
	client := must(plasma.Connect(t.Context(), filepath.Base(config.Socket)))
	defer client.Close()
	t.Chdir("/")
	check.OK(t, running.Close())
	storetest.Start(t, config)
	check.Eventually(t, "a put works", func() bool { return client.Put(t.Context(), a, nil, nil) == nil })
}
