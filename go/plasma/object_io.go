package plasma

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// withData calls f with the object's data, which stays valid meanwhile even if another goroutine calls Release.
func (o *Object) withData(f func(*bytes.Reader) error) error {
	if o.retain() {
		defer o.drop()
		if data := o.Data(); !o.released.Load() {
			return f(bytes.NewReader(data))
		}
	}
	return wire.Errorf(wire.InvalidArgument, "object %s has been released", o.id)
}

// ReadAt copies the data at offset into p, as an io.ReaderAt. It fails with ErrInvalid after Release.
func (o *Object) ReadAt(p []byte, offset int64) (count int, err error) {
	err = o.withData(func(data *bytes.Reader) (err error) {
		count, err = data.ReadAt(p, offset)
		return err
	})
	return count, err
}

// WriteTo writes all the data to w straight from the store's memory, as an io.WriterTo. It fails with w's error,
// and with ErrInvalid after Release.
func (o *Object) WriteTo(w io.Writer) (count int64, err error) {
	err = o.withData(func(data *bytes.Reader) (err error) {
		count, err = data.WriteTo(w)
		return err
	})
	return count, err
}

// NewReader returns a reader of the data that can also seek, and starts at its first byte. Unlike a slice from
// Data, it is safe to use after Release: it then fails with ErrInvalid.
func (o *Object) NewReader() *io.SectionReader { return io.NewSectionReader(o, 0, o.ref.DataSize) }

// WriteAt copies p into the data at offset, as an io.WriterAt. It writes nothing and fails with ErrInvalid if p
// does not fit there, or if the draft is sealed or aborted.
func (d *Draft) WriteAt(p []byte, offset int64) (int, error) {
	data := d.Data()
	d.mu.Lock() // This keeps Seal waiting until the copy is done.
	defer d.mu.Unlock()
	switch {
	case d.done:
		return 0, wire.Errorf(wire.InvalidArgument, "the draft is already sealed or aborted")
	case offset < 0 || offset > int64(len(data)-len(p)):
		return 0, wire.Errorf(wire.InvalidArgument,
			"%d bytes at offset %d do not fit in a draft of %d", len(p), offset, len(data))
	}
	return copy(data[offset:], p), nil
}

// NewWriter returns a writer of the data that can also seek, and starts at its first byte. It fails as WriteAt
// does. Bytes that it has not written by the time of Seal are arbitrary.
func (d *Draft) NewWriter() *io.OffsetWriter { return io.NewOffsetWriter(d, 0) }

// PutFrom reads the next size bytes of r straight into a new object, which it seals with a copy of metadata.
// It makes room, and fails, as Create does. If r fails, or ends early (io.ErrUnexpectedEOF), nothing is stored.
// The end of ctx is noticed between two reads.
func (c *Client) PutFrom(
	ctx context.Context, id ObjectID, r io.Reader, size int64, metadata []byte, options ...Option,
) error {
	draft, err := c.Create(ctx, id, size, metadata)
	if err != nil {
		return err
	}
	defer draft.Abort()
	count, err := io.ReadFull(untilDone{ctx, r}, draft.Data())
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("read %d of the %d bytes of object %s: %w", count, size, id, err)
	}
	return draft.Seal(ctx, options...)
}

// untilDone is a reader that fails once its context has ended.
type untilDone struct {
	ctx    context.Context
	reader io.Reader
}

func (r untilDone) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.reader.Read(p)
}
