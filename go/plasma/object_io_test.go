package plasma_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func TestAnObjectIsStreamedInAndOut(t *testing.T) {
	client := storetest.Client(t, 1<<20)
	for _, data := range []string{"", "abc", strings.Repeat("0123456789", 4000)} {
		id, source := plasma.NewObjectID(), strings.NewReader(data+"rest")
		check.OK(t, client.PutFrom(t.Context(), id, iotest.HalfReader(source), int64(len(data)), []byte("about")))
		check.Equal(t, source.Len(), len("rest"))

		object := check.Must(client.Get(t.Context(), id))
		check.Equal(t, string(object.Metadata()), "about")
		check.OK(t, iotest.TestReader(object.NewReader(), []byte(data)))
		var copied bytes.Buffer
		check.Equal(t, check.Must(object.WriteTo(&copied)), int64(len(data)))
		check.Equal(t, copied.String(), data)

		object.Release()
		check.Fails(t, check.ErrorOf(object.ReadAt(make([]byte, 1), 0)), plasma.ErrInvalid, "released")
		check.Fails(t, check.ErrorOf(object.WriteTo(&copied)), plasma.ErrInvalid, "released")
	}
}

func TestAStreamThatFailsStoresNothing(t *testing.T) {
	client, id, broken := storetest.Client(t, 1<<20), plasma.NewObjectID(), errors.New("broken")
	put := func(ctx context.Context, r io.Reader) error { return client.PutFrom(ctx, id, r, 4, nil) }
	check.Fails(t, put(t.Context(), strings.NewReader("")), io.ErrUnexpectedEOF, "0 of the 4 bytes")
	check.Fails(t, put(t.Context(), strings.NewReader("abc")), io.ErrUnexpectedEOF, "3 of the 4 bytes")
	check.Fails(t, put(t.Context(), iotest.ErrReader(broken)), broken)

	ctx, cancel := context.WithCancel(t.Context())
	slow := io.TeeReader(iotest.OneByteReader(strings.NewReader("abcd")), onWrite(cancel))
	check.Fails(t, put(ctx, slow), context.Canceled, "1 of the 4 bytes")
	check.OK(t, put(t.Context(), strings.NewReader("abcd")))
}

// onWrite is a writer that calls itself, and discards the bytes.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestAReleaseDuringAReadWaitsForIt(t *testing.T) {
	client, id := storetest.Client(t, 1<<20), plasma.NewObjectID()
	holders := func() int { return len(check.Must(client.List(t.Context()))[0].Holders) }
	check.OK(t, client.Put(t.Context(), id, []byte("abc"), nil))
	object := check.Must(client.Get(t.Context(), id))
	check.Must(object.WriteTo(onWrite(func() {
		object.Release()
		check.Equal(t, holders(), 1)
	})))
	check.Equal(t, holders(), 0)
}

func TestADraftsWriterStaysWithinItsData(t *testing.T) {
	client, id := storetest.Client(t, 1<<20), plasma.NewObjectID()
	draft := check.Must(client.Create(t.Context(), id, 5, []byte("about")))
	writer := draft.NewWriter()
	check.Must(fmt.Fprint(writer, "abc"))
	check.Fails(t, check.ErrorOf(fmt.Fprint(writer, "def")), plasma.ErrInvalid, "3 bytes at offset 3", "of 5")
	check.Fails(t, check.ErrorOf(draft.WriteAt([]byte("x"), -1)), plasma.ErrInvalid)
	check.Must(fmt.Fprint(writer, "de"))
	check.OK(t, draft.Seal(t.Context()))
	check.Fails(t, check.ErrorOf(draft.WriteAt([]byte("x"), 0)), plasma.ErrInvalid, "sealed")

	object := check.Must(client.Get(t.Context(), id))
	defer object.Release()
	check.Equal(t, string(object.Data())+string(object.Metadata()), "abcdeabout")
}
