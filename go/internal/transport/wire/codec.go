package wire

import (
	"encoding/binary"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// A Frame is a message being built. Each method appends a field, as append does.
type Frame []byte

// NewFrame starts a frame in the memory of buffer, which may be nil.
func NewFrame(buffer []byte, kind uint32) Frame {
	return Frame(buffer[:0]).U64(0).U32(0).U32(kind)
}

// ErrorFrame builds the reply that carries err.
func ErrorFrame(buffer []byte, err error) Frame {
	return append(NewFrame(buffer, uint32(status.CodeOf(err))), err.Error()...)
}

// Finish completes the header.
func (f Frame) Finish(request uint32) []byte {
	binary.LittleEndian.PutUint64(f, uint64(len(f)-HeaderSize))
	binary.LittleEndian.PutUint32(f[8:], request)
	return f
}

// Bool appends one byte.
func (f Frame) Bool(v bool) Frame {
	if v {
		return append(f, 1)
	}
	return append(f, 0)
}

// U8 appends one byte.
func (f Frame) U8(v uint8) Frame { return append(f, v) }

// Text appends a length and the bytes.
func (f Frame) Text(v string) Frame { return append(f.U32(uint32(len(v))), v...) }

// U32 appends four bytes.
func (f Frame) U32(v uint32) Frame { return binary.LittleEndian.AppendUint32(f, v) }

// U64 appends eight bytes.
func (f Frame) U64(v uint64) Frame { return binary.LittleEndian.AppendUint64(f, v) }

// I64 appends eight bytes.
func (f Frame) I64(v int64) Frame { return f.U64(uint64(v)) }

// Handle appends eight bytes.
func (f Frame) Handle(h objects.Handle) Frame { return f.U64(uint64(h)) }

// ID appends twenty bytes.
func (f Frame) ID(id objects.ID) Frame { return append(f, id[:]...) }

// A Reader takes fields from a body. Past the end it yields zeros, and Err reports that.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads body.
func NewReader(body []byte) Reader { return Reader{rest: body} }

// Err is the first error.
func (r *Reader) Err() error { return r.err }

var zeros [len(objects.ID{})]byte

func (r *Reader) take(n int) []byte {
	if len(r.rest) < n {
		r.fail(status.Errorf(status.InvalidArgument, "the message ends in the middle of a field"))
		return zeros[:n]
	}
	field := r.rest[:n]
	r.rest = r.rest[n:]
	return field
}

func (r *Reader) fail(err error) {
	if r.err == nil {
		r.rest, r.err = nil, err
	}
}

// Rest takes all that is left.
func (r *Reader) Rest() []byte { return r.take(len(r.rest)) }

// More reports whether anything is left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Bool takes one byte.
func (r *Reader) Bool() bool { return r.take(1)[0] != 0 }

// U8 takes one byte.
func (r *Reader) U8() uint8 { return r.take(1)[0] }

// Text takes a length and that many bytes.
func (r *Reader) Text() string { return string(r.take(r.Count(1))) }

// U32 takes four bytes.
func (r *Reader) U32() uint32 { return binary.LittleEndian.Uint32(r.take(4)) }

// U64 takes eight bytes.
func (r *Reader) U64() uint64 { return binary.LittleEndian.Uint64(r.take(8)) }

// I64 takes eight bytes.
func (r *Reader) I64() int64 { return int64(r.U64()) }

// Handle takes eight bytes.
func (r *Reader) Handle() objects.Handle { return objects.Handle(r.U64()) }

// ID takes twenty bytes.
func (r *Reader) ID() objects.ID { return objects.ID(r.take(len(objects.ID{}))) }

// Count takes the length of a list whose items have itemSize bytes, and checks that they are there.
func (r *Reader) Count(itemSize int) int {
	count := int(r.U32())
	if count > len(r.rest)/itemSize {
		r.fail(status.Errorf(status.InvalidArgument, "the message is too short for its %d items", count))
		return 0
	}
	return count
}
