package ring

import (
	"bytes"
	"encoding/binary"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func pair(t check.T) (store, client *End) {
	store, fd, err := Create()
	check.OK(t, err)
	defer unix.Close(fd)
	check.Fails(t, unix.Ftruncate(fd, 0), unix.EPERM)
	client, err = Open(fd)
	check.OK(t, err)
	return store, client
}

func TestBytesArriveInOrder(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		store, client := pair(t)
		defer store.Close()
		defer client.Close()
		var sent, received []byte
		for i, size := range rapid.SliceOf(rapid.IntRange(0, Size+10)).Draw(t, "sizes") {
			piece := bytes.Repeat([]byte{byte(i), byte(size), 3}, size)[:size]
			count := client.Write(piece)
			check.Equal(t, count, min(size, Size-(len(sent)-len(received))))
			if sent = append(sent, piece[:count]...); size%3 != 0 {
				var err error
				received, err = store.Read(received)
				check.OK(t, err)
				check.Equal(t, bytes.Equal(received, sent), true)
			}
		}
	})
}

func FuzzScribbledPositions(f *testing.F) {
	f.Add(uint64(Size+1), uint64(1), 10)
	f.Add(uint64(Size), ^uint64(0), Size)
	f.Fuzz(func(t *testing.T, written, read uint64, size int) {
		store, client := pair(t)
		defer store.Close()
		defer client.Close()
		binary.NativeEndian.PutUint64(client.mapping, written)
		binary.NativeEndian.PutUint64(client.mapping[128:], read)
		received, err := store.Read(nil)
		check.Equal(t, err == nil && uint64(len(received)) == written, written <= Size)
		for range 3 {
			check.Equal(t, store.Write(make([]byte, uint(size)%(2*Size))) <= Size, true)
		}
	})
}
