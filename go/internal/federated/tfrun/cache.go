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
	// A graph counts as at least this many bytes, because the sessions of even a small one take memory.
	leastWeight = 1 << 20
)

type cacheKey [sha256.Size]byte

// cache has the graphs that this process has loaded. Its mutex also guards the idle and dropped fields of each
// entry.
var cache = struct {
	sync.Mutex
	entries      *lru.Cache[cacheKey, *entry]
	hits, misses int64
}{entries: lru.New[cacheKey](DefaultCacheLimit, (*entry).drop)}

// An entry is a cached program, with the sessions on it that no call is using.
type entry struct {
	key     cacheKey
	once    sync.Once
	program *program
	err     error

	idle    []*tf.Session
	dropped bool
}

// SetCacheLimit sets the total size of the graphs that are kept loaded, and drops those that no longer fit.
func SetCacheLimit(bytes int64) {
	cache.Lock()
	defer cache.Unlock()
	cache.entries.SetLimit(bytes)
}

// CacheStats returns the number of graphs in the cache, and the numbers of calls that did and did not find theirs.
func CacheStats() (graphs int, hits, misses int64) {
	cache.Lock()
	defer cache.Unlock()
	return cache.entries.Len(), cache.hits, cache.misses
}

// keyOf hashes everything that compile reads, so two calls with the same key can share a program.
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

// load compiles the entry's program on first use. A failure is not cached, because the graph may load later, once
// the process has loaded a missing op library.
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
