//go:build tfplasma_checked

package plasma

import "sync"

// An objectView shows an object through a mapping of its own, so that a use after Release faults.
type objectView struct {
	once   sync.Once
	mapped []byte
	unmap  func()
}

func (v *objectView) contents(o *Object) []byte {
	v.once.Do(func() {
		var err error
		if v.mapped, v.unmap, err = o.link.MapAlone(o.ref); err != nil {
			v.mapped = o.link.Readable(o.ref) // Linux allows only so many mappings, so this one goes unchecked.
		}
	})
	return v.mapped
}

func (v *objectView) end() {
	if v.unmap != nil {
		v.unmap()
	}
}
