package objects

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// Unhashed returns a sealed object's data and metadata, which are valid until the table next changes. ok is
// false if the object has gone or already has a digest.
func (t *Table) Unhashed(id wire.ID, handle wire.Handle) (data, metadata []byte, ok bool) {
	if o := t.sealed(id); o == nil || o.Handle != handle || o.hasDigest() {
		return nil, nil, false
	}
	return t.Contents(id)
}

// SetDigest records the digest of the bytes that Unhashed returned. The table must not have changed since.
func (t *Table) SetDigest(id wire.ID, digest Digest) {
	t.objects.get(id).digest = digest
}

// Digest returns an object's digest, if the object is still there and has one.
func (t *Table) Digest(id wire.ID, handle wire.Handle) (Digest, bool) {
	if o := t.sealed(id); o != nil && o.Handle == handle {
		return o.digest, o.hasDigest()
	}
	return Digest{}, false
}

// HandleOf returns the handle of a sealed object, or fails with NotFound.
func (t *Table) HandleOf(id wire.ID) (wire.Handle, error) {
	o, err := t.findSealed(id)
	if err != nil {
		return 0, err
	}
	return o.Handle, nil
}
