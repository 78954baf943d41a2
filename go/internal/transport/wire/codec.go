package wire

import "encoding/binary"

// A Frame is a message being built. Each method appends a field, as append does.
type Frame []byte

// NewFrame starts a frame in the memory of buffer, which may be nil.
func NewFrame(buffer []byte, kind uint32) Frame {
	return Frame(buffer[:0]).U64(0).U32(0).U32(kind)
}

// ErrorFrame builds the reply that carries err.
func ErrorFrame(buffer []byte, err error) Frame {
	return append(NewFrame(buffer, uint32(CodeOf(err))), err.Error()...)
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
func (f Frame) Handle(h Handle) Frame { return f.U64(uint64(h)) }

// ID appends twenty bytes.
func (f Frame) ID(id ID) Frame { return append(f, id[:]...) }

// I32 appends four bytes.
func (f Frame) I32(v int32) Frame { return f.U32(uint32(v)) }

// Int appends eight bytes.
func (f Frame) Int(v int) Frame { return f.I64(int64(v)) }

// Rest appends bytes with no length, so nothing may follow them.
func (f Frame) Rest(v []byte) Frame { return append(f, v...) }

// IDs appends a count and the IDs.
func (f Frame) IDs(ids []ID) Frame {
	f = f.U32(uint32(len(ids)))
	for _, id := range ids {
		f = f.ID(id)
	}
	return f
}

// Shape appends whether the rank is known, a count and the dimensions.
func (f Frame) Shape(shape Shape) Frame {
	f = f.Bool(shape != nil).U32(uint32(len(shape)))
	for _, dimension := range shape {
		f = f.I64(dimension)
	}
	return f
}

// A Reader takes fields from a body. Past the end it yields zeros, and Err reports that.
type Reader struct {
	rest []byte
	err  error
	ids  *[]ID
}

// NewReader reads body.
func NewReader(body []byte) Reader { return Reader{rest: body} }

// ReuseIDs has IDs return the memory of *scratch, so that it need not allocate. The body may have only one list
// of IDs, and that list is valid until another Reader uses the same scratch.
func (r *Reader) ReuseIDs(scratch *[]ID) { r.ids = scratch }

// Err is the first error.
func (r *Reader) Err() error { return r.err }

var zeros [len(ID{})]byte

func (r *Reader) take(n int) []byte {
	if len(r.rest) < n {
		r.fail(Errorf(InvalidArgument, "the message ends in the middle of a field"))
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
func (r *Reader) Handle() Handle { return Handle(r.U64()) }

// ID takes twenty bytes.
func (r *Reader) ID() ID { return ID(r.take(len(ID{}))) }

// I32 takes four bytes.
func (r *Reader) I32() int32 { return int32(r.U32()) }

// Int takes eight bytes.
func (r *Reader) Int() int { return int(r.I64()) }

// IDs takes a list of at most MaxIDs.
func (r *Reader) IDs() (ids []ID) {
	const maxKept = 256 // One large request must not cost memory for the life of its connection.
	count := r.Count(len(ID{}))
	if err := CheckIDCount(count); err != nil {
		r.fail(err)
		return nil
	}
	if r.ids != nil {
		ids = (*r.ids)[:0]
	}
	if count > maxKept {
		ids = make([]ID, 0, count)
	}
	for range count {
		ids = append(ids, r.ID())
	}
	if r.ids != nil && cap(ids) <= maxKept {
		*r.ids = ids
	}
	return ids
}

// Shape takes a shape, which is nil if its rank is unknown.
func (r *Reader) Shape() Shape {
	hasRank, shape := r.Bool(), make(Shape, r.Count(8))
	for i := range shape {
		shape[i] = r.I64()
	}
	if !hasRank {
		return nil
	}
	return shape
}

// Count takes the length of a list whose items have itemSize bytes, and checks that they are there.
func (r *Reader) Count(itemSize int) int {
	count := int(r.U32())
	if count > len(r.rest)/itemSize {
		r.fail(Errorf(InvalidArgument, "the message is too short for its %d items", count))
		return 0
	}
	return count
}
