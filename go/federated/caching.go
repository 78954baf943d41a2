//go:build cgo

package federated

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/lru"
)

const cachedValues = 1000

// NewCachingExecutor asks its child once for equal values, and for equal calls, structs and
// selections of them. It keeps the last 1000, and none after an error. A call that draws random
// numbers then repeats them.
func NewCachingExecutor(child Executor) Executor {
	return &caching{child: child, cache: lru.New[cacheKey](cachedValues, (*node).release)}
}

type caching struct {
	table
	child Executor

	cacheMutex sync.Mutex
	cache      *lru.Cache[cacheKey, *node]
}

type cacheKey [sha256.Size]byte

// A cached value is created by the first to want it, while any others wait.
type cached struct {
	key  cacheKey
	once sync.Once
	id   ValueID
	err  error
}

func (e *caching) entry(key cacheKey) *node {
	e.cacheMutex.Lock()
	defer e.cacheMutex.Unlock()
	n, found := e.cache.Get(key)
	if !found {
		c := &cached{key: key}
		n = newNode(c, func() {
			if c.err == nil {
				_ = e.child.Dispose(c.id) // If that fails, the value goes with the child.
			}
		})
		e.cache.Add(key, n, 1)
	}
	return n.retain()
}

func (e *caching) forget() {
	e.cacheMutex.Lock()
	defer e.cacheMutex.Unlock()
	e.cache.Clear()
}

func (e *caching) derive(what string, ids []ValueID, create func(inputs []ValueID) (ValueID, error)) (ValueID, error) {
	inputs, err := e.acquire(ids...)
	if err != nil {
		return 0, err
	}
	defer releaseAll(inputs)
	text, childIDs := []byte(what+":"), make([]ValueID, len(inputs))
	for i, input := range inputs {
		c := input.content.(*cached)
		text, childIDs[i] = append(text, c.key[:]...), c.id
	}
	n := e.entry(sha256.Sum256(text))
	defer n.release()
	c := n.content.(*cached)
	if c.once.Do(func() { c.id, c.err = create(childIDs) }); c.err != nil {
		e.forget()
		return 0, c.err
	}
	return e.add(n)
}

func (e *caching) CreateValue(ctx context.Context, value Value) (ValueID, error) {
	what := rand.Text() // A value that cannot be serialized equals no other.
	if message, err := encodeValue(value); err == nil {
		hash := sha256.New()
		for _, piece := range message.Pieces() {
			hash.Write(piece)
		}
		what = fmt.Sprintf("value %x", hash.Sum(nil))
	}
	return e.derive(what, nil, func([]ValueID) (ValueID, error) { return e.child.CreateValue(ctx, value) })
}

func (e *caching) CreateCall(ctx context.Context, function, argument ValueID) (ValueID, error) {
	return e.derive("call", callInputs(function, argument), func(ids []ValueID) (ValueID, error) { return createCall(ctx, e.child, ids) })
}

func (e *caching) CreateStruct(ctx context.Context, elements ...ValueID) (ValueID, error) {
	return e.derive("struct", elements, func(ids []ValueID) (ValueID, error) { return e.child.CreateStruct(ctx, ids...) })
}

func (e *caching) CreateSelection(ctx context.Context, source ValueID, index int) (ValueID, error) {
	return e.derive(fmt.Sprint("selection ", index), []ValueID{source}, func(ids []ValueID) (ValueID, error) {
		return e.child.CreateSelection(ctx, ids[0], index)
	})
}

func (e *caching) Compute(ctx context.Context, id ValueID) (Value, error) {
	inputs, err := e.acquire(id)
	if err != nil {
		return nil, err
	}
	defer releaseAll(inputs)
	value, err := e.child.Compute(ctx, inputs[0].content.(*cached).id)
	if err != nil {
		e.forget()
	}
	return value, err
}

func (e *caching) Close() error {
	e.close()
	e.forget()
	return e.child.Close()
}
