package objects

// Unhashed returns a sealed object's data and metadata if it has no digest yet.
// They are valid until the table next changes.
func (t *Table) Unhashed(id ID, handle Handle) (data, metadata []byte, ok bool) {
	if o := t.sealed(id); o == nil || o.Handle != handle || o.hasDigest {
		return nil, nil, false
	}
	return t.Contents(id)
}

// SetDigest records the digest of what Unhashed has just returned.
func (t *Table) SetDigest(id ID, digest Digest) {
	o := t.objects.get(id)
	o.digest, o.hasDigest = digest, true
}

// Digest returns an object's digest, if the object is still there and has one.
func (t *Table) Digest(id ID, handle Handle) (Digest, bool) {
	if o := t.sealed(id); o != nil && o.Handle == handle {
		return o.digest, o.hasDigest
	}
	return Digest{}, false
}

// HandleOf returns the handle of a sealed object.
func (t *Table) HandleOf(id ID) (Handle, error) {
	o, err := t.find(id)
	if err != nil {
		return 0, err
	}
	return o.Handle, nil
}
