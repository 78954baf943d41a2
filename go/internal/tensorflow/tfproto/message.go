package tfproto

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Message shares the caller's bytes, instead of copying them, if there are at least this many.
const largePiece = 16 << 10

// A Message is a protocol buffer that is being written. Its encoding is its pieces followed by its tail. Each
// method that adds a field returns the message, so that calls can be chained.
type Message struct {
	pieces [][]byte
	tail   []byte
	size   int // The length of the pieces, without the tail.
}

// New returns an empty message.
func New() *Message { return new(Message) }

// Size is the length of the encoding.
func (m *Message) Size() int { return m.size + len(m.tail) }

// Pieces returns the encoding, in parts that may be the caller's own bytes.
func (m *Message) Pieces() [][]byte { return append(m.pieces[:len(m.pieces):len(m.pieces)], m.tail) }

// Encode returns a copy of the encoding.
func (m *Message) Encode() []byte { return bytes.Join(m.Pieces(), nil) }

// Raw adds fields that are already encoded.
func (m *Message) Raw(encoded []byte) *Message {
	if len(encoded) < largePiece {
		m.tail = append(m.tail, encoded...)
	} else {
		m.pieces, m.size, m.tail = append(m.pieces, m.tail, encoded), m.Size()+len(encoded), nil
	}
	return m
}

func (m *Message) header(id protowire.Number, size int) *Message {
	m.tail = protowire.AppendVarint(protowire.AppendTag(m.tail, id, protowire.BytesType), uint64(size))
	return m
}

// Bytes adds a field of bytes, even if they are empty.
func (m *Message) Bytes(id protowire.Number, data []byte) *Message {
	return m.header(id, len(data)).Raw(data)
}

// Text adds a string, unless it is empty.
func (m *Message) Text(id protowire.Number, text string) *Message {
	if text == "" {
		return m
	}
	return m.Bytes(id, []byte(text))
}

// Number adds a varint.
func (m *Message) Number(id protowire.Number, number uint64) *Message {
	m.tail = appendVarint(m.tail, id, number)
	return m
}

// Child adds a message, unless it is nil.
func (m *Message) Child(id protowire.Number, child *Message) *Message {
	if child == nil {
		return m
	}
	m.header(id, child.Size())
	for _, piece := range child.pieces {
		m.Raw(piece)
	}
	return m.Raw(child.tail)
}
