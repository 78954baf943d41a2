//go:build cgo

package tfrun

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/lru"
	"github.com/tfplasma/tfplasma/go/tf"
)

const (
	// DefaultCacheLimit bounds the serialized size of the graphs that the process keeps.
	DefaultCacheLimit = 256 << 20
	// A graph counts as at least this, since even a small one has sessions.
	leastWeight = 1 << 20
)

type cacheKey [sha256.Size]byte

// The mutex also guards each entry's idle and dropped.
var cache = struct {
	sync.Mutex
	entries      *lru.Cache[cacheKey, *entry]
	hits, misses int64
}{entries: lru.New[cacheKey](DefaultCacheLimit, (*entry).drop)}

// An entry is a program, and its sessions that no call is using.
type entry struct {
	key     cacheKey
	once    sync.Once
	program *program
	err     error

	idle    []*tf.Session
	dropped bool
}

// SetCacheLimit replaces DefaultCacheLimit.
func SetCacheLimit(bytes int64) {
	cache.Lock()
	defer cache.Unlock()
	cache.entries.SetLimit(bytes)
}

// CacheStats counts the graphs in the cache, and the calls that found theirs there or did not.
func CacheStats() (graphs int, hits, misses int64) {
	cache.Lock()
	defer cache.Unlock()
	return cache.entries.Len(), cache.hits, cache.misses
}

// keyOf covers all that compile reads.
func keyOf(f *Function, arguments []Argument) cacheKey {
	text := fmt.Appendf(f.Digest[:len(f.Digest):len(f.Digest)], "%q%q%q", f.InitOp, f.SessionToken, f.Device)
	for _, ports := range [][]Port{f.Parameters, f.Results} {
		for _, port := range ports {
			text = fmt.Appendf(text, "%q%t", port.Name, port.Dataset)
		}
		text = append(text, ';')
	}
	for i, argument := range arguments {
		if argument.Sliced {
			text = fmt.Appendln(text, i, argument.Batch, argument.dtypes())
		}
	}
	return sha256.Sum256(text)
}

func lookUp(f *Function, arguments []Argument) *entry {
	key := keyOf(f, arguments)
	cache.Lock()
	defer cache.Unlock()
	e, found := cache.entries.Get(key)
	if found {
		cache.hits++
		return e
	}
	cache.misses++
	e = &entry{key: key}
	cache.entries.Add(key, e, max(int64(len(f.Graph)), leastWeight))
	return e
}

// load keeps no failure, which loading an op library may mend.
func (e *entry) load(f *Function, arguments []Argument) (*program, error) {
	e.once.Do(func() {
		if e.program, e.err = compile(f, arguments); e.err != nil {
			cache.Lock()
			defer cache.Unlock()
			cache.entries.Remove(e.key)
		}
	})
	return e.program, e.err
}

func (e *entry) takeSession() (*tf.Session, error) {
	cache.Lock()
	if last := len(e.idle) - 1; last >= 0 {
		defer cache.Unlock()
		session := e.idle[last]
		e.idle[last], e.idle = nil, e.idle[:last]
		return session, nil
	}
	cache.Unlock()
	return tf.NewSession(e.program.graph, e.program.options)
}

func (e *entry) keepSession(session *tf.Session) {
	cache.Lock()
	defer cache.Unlock()
	if e.idle = append(e.idle, session); e.dropped {
		e.drop()
	}
}

func (e *entry) drop() {
	for _, session := range e.idle {
		go session.Close()
	}
	e.idle, e.dropped = nil, true
}
