package tftest

// #include <malloc.h>
import "C"

// CHeapBytes is how much memory C and C++ have allocated.
func CHeapBytes() int64 {
	usage := C.mallinfo2()
	return int64(usage.uordblks + usage.hblkhd)
}
