package layout

import (
	"encoding/binary"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// EncodeStrings returns the bytes of a string tensor. First comes the "table of ends", which has the
// offset at which each string ends, and then come the strings.
func EncodeStrings(values []string) []byte {
	var encoded []byte
	var end uint64
	for _, value := range values {
		end += uint64(len(value))
		encoded = binary.LittleEndian.AppendUint64(encoded, end)
	}
	for _, value := range values {
		encoded = append(encoded, value...)
	}
	return encoded
}

// DecodeStrings copies the strings out of the bytes of a tensor that passes Tensor.Check. It fails with
// InvalidArgument if the table of ends is damaged.
func DecodeStrings(encoded []byte, shape []int64) ([]string, error) {
	tableSize, err := ByteSize(wire.String, shape)
	if err != nil {
		return nil, err
	}
	text := string(encoded[tableSize:])
	values := make([]string, tableSize/8)
	var start uint64
	for i := range values {
		end := binary.LittleEndian.Uint64(encoded[8*i:])
		if end < start || end > uint64(len(text)) {
			return nil, invalid("string %d lies outside its tensor", i)
		}
		values[i], start = text[start:end], end
	}
	return values, nil
}
