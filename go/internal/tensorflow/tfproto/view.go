package tfproto

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// A View reads a protocol buffer in place. A field that is absent or malformed reads as empty. All the views into
// one outermost message share their first error, so one call of Err at the end checks them all.
type View struct {
	// Data is the message, or the contents of a field of bytes.
	Data    []byte
	decoder *decoder
}

// Read returns a view of a message, which it does not copy.
func Read(message []byte) View { return View{message, new(decoder)} }

// Err returns an error if any view into the same outermost message has met a malformed field.
func (v View) Err() error { return v.decoder.err }

func (v View) last(wanted protowire.Number) (found field) {
	for id, f := range v.decoder.fields(v.Data) {
		if id == wanted {
			found = f
		}
	}
	return found
}

// Has reports whether a field is present.
func (v View) Has(id protowire.Number) bool { return v.last(id).encoded != nil }

// Child returns a field that is a message or bytes.
func (v View) Child(id protowire.Number) View { return View{v.last(id).bytes, v.decoder} }

// Text copies a string field.
func (v View) Text(id protowire.Number) string { return string(v.last(id).bytes) }

// Number returns a scalar field.
func (v View) Number(id protowire.Number) uint64 { return v.last(id).number }

// OneOf returns the number and content of whichever of these fields comes last. The number is 0 if none is
// present.
func (v View) OneOf(ids ...protowire.Number) (found protowire.Number, child View) {
	child.decoder = v.decoder
	for id, f := range v.decoder.fields(v.Data) {
		if slices.Contains(ids, id) {
			found, child.Data = id, f.bytes
		}
	}
	return found, child
}

// Children returns a repeated field of messages or bytes.
func (v View) Children(wanted protowire.Number) iter.Seq[View] {
	return func(yield func(View) bool) {
		for id, f := range v.decoder.fields(v.Data) {
			if id == wanted && !yield(View{f.bytes, v.decoder}) {
				return
			}
		}
	}
}

// Numbers returns a repeated scalar field of this wire type, packed or not.
func (v View) Numbers(wanted protowire.Number, kind protowire.Type) iter.Seq[uint64] {
	consume := protowire.ConsumeVarint
	switch kind {
	case protowire.Fixed32Type:
		consume = consumeFixed32
	case protowire.Fixed64Type:
		consume = protowire.ConsumeFixed64
	}
	return func(yield func(uint64) bool) {
		for id, f := range v.decoder.fields(v.Data) {
			if id != wanted {
				continue
			}
			for number := range v.decoder.numbers(f, consume) {
				if !yield(number) {
					return
				}
			}
		}
	}
}

// Edit copies the message without one field. It calls replace for each occurrence of that field, so that it can
// add any fields in its place.
func (v View) Edit(wanted protowire.Number, replace func(into *Message, child View)) *Message {
	edited := New()
	for id, f := range v.decoder.fields(v.Data) {
		if id == wanted {
			replace(edited, View{f.bytes, v.decoder})
		} else {
			edited.Raw(f.encoded)
		}
	}
	return edited
}
