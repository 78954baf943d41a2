package layout

import (
	"bytes"
	"encoding/json"
)

// A PythonValue describes an object that Python's put makes of a value that is not a tensor.
type PythonValue struct {
	Kind  string  `json:"kind"` // It is "bytes", "array", "scalar" or "pickle".
	Sizes []int64 `json:"sizes"`
	// An array or a scalar has these, as NumPy spells them. A scalar that is a number has its dtype's name.
	DType string  `json:"dtype"`
	Shape []int64 `json:"shape"`
	Order string  `json:"order"`
}

// ParsePythonValue returns the description of a Python value, and its first part. ok is false for any other object,
// and for a damaged one.
func ParsePythonValue(data, metadata []byte) (value PythonValue, first []byte, ok bool) {
	description, isPython := bytes.CutPrefix(metadata, []byte(pythonMagic))
	if !isPython || json.Unmarshal(description, &value) != nil || len(value.Sizes) == 0 {
		return value, nil, false
	}
	start, size := int64(len(guardHeader())), value.Sizes[0]
	if size < 0 || size > int64(len(data))-start {
		return value, nil, false
	}
	return value, data[start:][:size], true
}

// Plan returns the object for a value of one part, which follows the plan's header.
func (v PythonValue) Plan() Plan {
	description, _ := json.Marshal(v) // Strings and numbers always encode.
	header := guardHeader()
	return Plan{header, append([]byte(pythonMagic), description...), int64(len(header)) + v.Sizes[0]}
}
