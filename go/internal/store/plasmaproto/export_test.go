package plasmaproto

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// SampleFrames returns one valid frame of each type that needs no descriptor.
func SampleFrames() (frames [][]byte) {
	b := newBuilder()
	add := func(kind int64, fields ...any) {
		frames = append(frames, slices.Clone(b.finish(b.table(fields...), 0, kind)))
	}
	one, two := wire.ID{1}, wire.ID{2}
	texts := func(text string) offset { return b.CreateVectorOfTables([]offset{b.CreateString(text)}) }
	add(connect)
	add(setOptions, b.CreateString("name"), int64(100))
	add(create, b.id(one), true, int64(60), int64(4))
	add(seal, b.id(one), b.CreateString("12345678"))
	add(createAndSeal, b.id(two), true, b.CreateString("data"), b.CreateString("m"), b.CreateString(""))
	add(createAndSealBatch, b.ids([]wire.ID{{3}}), false, texts("data"), texts("m"), texts(""))
	add(get, b.ids([]wire.ID{one, one, {9}}), int64(0))
	add(release, b.id(one))
	add(abort, b.id(one))
	add(contains, b.id(one))
	add(refreshLRU, b.ids([]wire.ID{one}))
	add(deleteObjects, int32(1), b.ids([]wire.ID{two}))
	add(evict, int64(1))
	add(list)
	add(debugString)
	return frames
}

// Parse parses a frame's body.
func Parse(kind uint32, body []byte) error {
	_, err := parseRequest(kind, body)
	return err
}
