//go:build !amd64

package memcopy

func stream(dst, src []byte) { copy(dst, src) }
