package layers

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/lru"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
)

const cachedValues = 1000

// NewCachingExecutor returns an executor that asks its child only once for equal values, calls, structs and
// selections.
func NewCachingExecutor(child executor.Executor) executor.Executor {
	return &caching{child: child, cache: lru.New[cacheKey](cachedValues, (*node).Release)}
}

type caching struct {
	executor.Table
	child executor.Executor

	cacheMutex sync.Mutex
	cache      *lru.Cache[cacheKey, *node]
}

type cacheKey [sha256.Size]byte

// cached is the content of a caching executor's nodes. The first caller who wants the value creates it in the
// child, while any others wait.
type cached struct {
	key  cacheKey
	once sync.Once
	id   valueID
	err  error
}

// entry returns the node for a key, and adds one if the cache has none. The caller must release it.
func (e *caching) entry(key cacheKey) *node {
	e.cacheMutex.Lock()
	defer e.cacheMutex.Unlock()
	n, found := e.cache.Get(key)
	if !found {
		c := &cached{key: key}
		n = executor.NewNode(c, func() {
			if c.err == nil {
				_ = e.child.Dispose(c.id) // If this fails, the value is freed when the child is closed.
			}
		})
		e.cache.Add(key, n, 1)
	}
	return n.Retain()
}

func (e *caching) clearCache() {
	e.cacheMutex.Lock()
	defer e.cacheMutex.Unlock()
	e.cache.Clear()
}

// A createFunc makes a value in the child, from inputs that are already there.
type createFunc func(inputs []valueID) (valueID, error)

// derive returns a new ID for the value that the description and the inputs identify. It calls create only if the
// cache lacks that value.
func (e *caching) derive(description string, ids []valueID, create createFunc) (valueID, error) {
	inputs, err := e.Acquire(ids...)
	if err != nil {
		return 0, err
	}
	defer executor.ReleaseAll(inputs)
	text, childIDs := []byte(description+":"), make([]valueID, len(inputs))
	for i, input := range inputs {
		c := input.Content.(*cached)
		text, childIDs[i] = append(text, c.key[:]...), c.id
	}
	n := e.entry(sha256.Sum256(text))
	defer n.Release()
	c := n.Content.(*cached)
	if c.once.Do(func() { c.id, c.err = create(childIDs) }); c.err != nil {
		e.clearCache()
		return 0, c.err
	}
	return e.Add(n)
}

func (e *caching) CreateValue(ctx context.Context, value tffvalue.Value) (valueID, error) {
	// A value that cannot be serialized keeps this random description, so it equals no other.
	description := rand.Text()
	if message, err := tffvalue.Encode(value); err == nil {
		hash := sha256.New()
		for _, piece := range message.Pieces() {
			hash.Write(piece)
		}
		description = fmt.Sprintf("value %x", hash.Sum(nil))
	}
	return e.derive(description, nil, func([]valueID) (valueID, error) {
		return e.child.CreateValue(ctx, value)
	})
}

func (e *caching) CreateCall(ctx context.Context, function, argument valueID) (valueID, error) {
	return e.derive("call", executor.CallInputs(function, argument), func(ids []valueID) (valueID, error) {
		return executor.CallOnInputs(ctx, e.child, ids)
	})
}

func (e *caching) CreateStruct(ctx context.Context, elements ...valueID) (valueID, error) {
	return e.derive("struct", elements, func(ids []valueID) (valueID, error) {
		return e.child.CreateStruct(ctx, ids...)
	})
}

func (e *caching) CreateSelection(ctx context.Context, source valueID, index int) (valueID, error) {
	return e.derive(fmt.Sprint("selection ", index), []valueID{source}, func(ids []valueID) (valueID, error) {
		return e.child.CreateSelection(ctx, ids[0], index)
	})
}

func (e *caching) Compute(ctx context.Context, id valueID) (tffvalue.Value, error) {
	inputs, err := e.Acquire(id)
	if err != nil {
		return nil, err
	}
	defer executor.ReleaseAll(inputs)
	value, err := e.child.Compute(ctx, inputs[0].Content.(*cached).id)
	if err != nil {
		e.clearCache()
	}
	return value, err
}

func (e *caching) Close() error {
	e.DisposeAll()
	e.clearCache()
	return e.child.Close()
}
