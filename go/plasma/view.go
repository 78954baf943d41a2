//go:build !tfplasma_checked

package plasma

// An objectView shows an object through the mapping that all objects share.
type objectView struct{}

func (objectView) contents(o *Object) []byte { return o.link.Readable(o.ref) }
func (objectView) end()                      {}
