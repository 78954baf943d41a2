package memcopy

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

const blockSize = 128

// streamAVX2 copies with streaming stores, which bypass the cache. It needs dst aligned to 32 bytes,
// and a positive size that is a multiple of blockSize.
//
//go:noescape
func streamAVX2(dst, src *byte, size int)

func stream(dst, src []byte) {
	if !cpu.X86.HasAVX2 || len(src) < 2*blockSize {
		copy(dst, src)
		return
	}
	head := int(-uintptr(unsafe.Pointer(&dst[0])) % 64)
	body := (len(src) - head) / blockSize * blockSize
	copy(dst[:head], src)
	streamAVX2(&dst[head], &src[head], body)
	copy(dst[head+body:], src[head+body:])
}
