package wire

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unsafe"
)

// An ID names an object, from its creation until it is deleted, evicted or aborted.
type ID [20]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// AsIDs returns the same memory as a slice of ID.
func AsIDs[T ~[20]byte](ids []T) []ID {
	return unsafe.Slice((*ID)(unsafe.Pointer(unsafe.SliceData(ids))), len(ids))
}

// CheckIDCount refuses a request that names more than MaxIDs.
func CheckIDCount(count int) error {
	if count > MaxIDs {
		return Errorf(InvalidArgument, "a request may name at most %d ids, not %d", MaxIDs, count)
	}
	return nil
}

// A Handle names one object for good, even after another object has taken its ID.
type Handle uint64

// Size is how much of the store's capacity the object takes.
func (r Ref) Size() int64 { return r.DataSize + r.MetadataSize }

// A Shape may be nil, for any rank, and a dimension may be -1, for any size.
type Shape []int64

func (s Shape) String() string {
	if s == nil {
		return "<unknown>"
	}
	return strings.NewReplacer(" ", ",", "-1", "?").Replace(fmt.Sprint([]int64(s)))
}

func (k Kind) String() string {
	if text, known := kindTexts[k]; known {
		return text
	}
	return fmt.Sprintf("Queue of kind %d", uint8(k))
}

// String names the queue as error messages do.
func (s Spec) String() string { return fmt.Sprintf("%s '%s'", s.Kind, s.Name) }

func (d DType) String() string {
	if name := dtypes[d].name; name != "" {
		return name
	}
	return fmt.Sprintf("dtype %d", uint8(d))
}

// ItemSize is the size of one item in bytes, or 0 for a type that cannot be stored.
// A string's item is its entry in the table of where each string ends.
func (d DType) ItemSize() int64 { return dtypes[d].itemSize }
