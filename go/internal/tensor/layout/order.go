package layout

// RowMajor returns the tensor's bytes in row-major order, given its object's data. The result is a view
// of data, or a copy if the tensor is ColumnMajor.
func (t Tensor) RowMajor(data []byte) []byte {
	from := data[t.Offset:][:t.Size:t.Size]
	if !t.ColumnMajor {
		return from
	}
	itemSize := t.DType.ItemSize()
	to := make([]byte, 0, t.Size)
	var walk func(shape []int64, offset, stride int64)
	walk = func(shape []int64, offset, stride int64) {
		if len(shape) == 0 {
			to = append(to, from[offset:][:itemSize]...)
			return
		}
		for i := range shape[0] {
			walk(shape[1:], offset+i*stride, stride*shape[0])
		}
	}
	walk(t.Shape, 0, itemSize)
	return to
}
