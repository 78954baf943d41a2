// Package tfproto reads and writes the few protocol buffers that TensorFlow's C API passes as bytes. Its View and
// Message work for any protocol buffer, and serve for TensorFlow Federated's too. Generated code would add dozens
// of packages, clash with a program's own copy in the protobuf registry, and copy every tensor.
package tfproto

import (
	"fmt"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// A field has bytes or a number, as its wire type says.
type field struct {
	bytes     []byte
	number    uint64
	delimited bool
	encoded   []byte // The whole field, with its tag.
}

// A decoder keeps the first error, so that nested messages need one check.
type decoder struct{ err error }

// consumed takes the length that a protowire function returned, which is negative on an error. It records that
// error, and reports whether decoding may go on.
func (d *decoder) consumed(length int) bool {
	if length < 0 && d.err == nil {
		d.err = fmt.Errorf("malformed protocol buffer: %w", protowire.ParseError(length))
	}
	return d.err == nil
}

func (d *decoder) fields(message []byte) iter.Seq2[protowire.Number, field] {
	return func(yield func(protowire.Number, field) bool) {
		for rest := message; len(rest) > 0; {
			start := rest
			id, kind, length := protowire.ConsumeTag(rest)
			if !d.consumed(length) {
				return
			}
			rest = rest[length:]
			f := field{delimited: kind == protowire.BytesType}
			switch kind {
			case protowire.BytesType:
				f.bytes, length = protowire.ConsumeBytes(rest)
			case protowire.VarintType:
				f.number, length = protowire.ConsumeVarint(rest)
			case protowire.Fixed32Type:
				f.number, length = consumeFixed32(rest)
			case protowire.Fixed64Type:
				f.number, length = protowire.ConsumeFixed64(rest)
			default:
				length = protowire.ConsumeFieldValue(id, kind, rest)
			}
			if !d.consumed(length) {
				return
			}
			rest = rest[length:]
			if f.encoded = start[:len(start)-len(rest)]; !yield(id, f) {
				return
			}
		}
	}
}

func consumeFixed32(bytes []byte) (uint64, int) {
	number, length := protowire.ConsumeFixed32(bytes)
	return uint64(number), length
}

// numbers reads a repeated field, packed or not.
func (d *decoder) numbers(f field, consume func([]byte) (uint64, int)) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if !f.delimited {
			yield(f.number)
		}
		for rest := f.bytes; len(rest) > 0; {
			number, length := consume(rest)
			if !d.consumed(length) || !yield(number) {
				return
			}
			rest = rest[length:]
		}
	}
}

func appendBytes(message []byte, id protowire.Number, bytes []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, id, protowire.BytesType), bytes)
}

func appendVarint(message []byte, id protowire.Number, number uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, id, protowire.VarintType), number)
}
