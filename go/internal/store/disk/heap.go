package disk

import (
	"bytes"
	"sync"
	"sync/atomic"
)

// A Heap stands in for a File, and keeps the bytes in this process's memory, with no limit. It is Plasma's external
// store "hashtable". Its zero value is ready to use.
type Heap struct {
	lastKey atomic.Int64
	copies  sync.Map // The keys are the offsets that Reserve has returned.
}

// Reserve returns a new key, which the other methods take as their offset.
func (h *Heap) Reserve(int64) (int64, error) { return h.lastKey.Add(1), nil }

// Free drops the bytes under a key.
func (h *Heap) Free(key, _ int64) { h.copies.Delete(key) }

// Write keeps a copy of the contents under a key.
func (h *Heap) Write(key int64, contents []byte) error {
	h.copies.Store(key, bytes.Clone(contents))
	return nil
}

// Read fills contents with what was written under a key.
func (h *Heap) Read(key int64, contents []byte) error {
	kept, _ := h.copies.Load(key)
	copy(contents, kept.([]byte))
	return nil
}

// Claim does nothing, because a heap has no blocks.
func (*Heap) Claim(_, _ int64) error { return nil }

// Mark does nothing, because no write can be lost.
func (*Heap) Mark() int64 { return 0 }

// Sync does nothing, because no write can be lost.
func (*Heap) Sync(int64) error { return nil }

// Uncache does nothing, because there is only one copy.
func (*Heap) Uncache(_, _ int64) {}
