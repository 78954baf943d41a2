// Package lru is a cache that is bounded by the sum of its entries' weights.
// Callers must serialize access.
package lru

import "container/list"

// A Cache drops its least recently used entries when it is over its limit.
type Cache[K comparable, V any] struct {
	limit, weight int64
	dropped       func(V)
	entries       map[K]*list.Element
	byUse         list.List // It lists the entries, the most recently used first.
}

type entry[K comparable, V any] struct {
	key    K
	value  V
	weight int64
}

// New returns a cache whose entries may weigh up to limit in all. It calls dropped with each value that leaves it.
func New[K comparable, V any](limit int64, dropped func(V)) *Cache[K, V] {
	return &Cache[K, V]{limit: limit, dropped: dropped, entries: map[K]*list.Element{}}
}

// Len counts the entries.
func (c *Cache[K, V]) Len() int { return len(c.entries) }

// Get returns the value of a key, if there is one, and marks it as the most recently used.
func (c *Cache[K, V]) Get(key K) (value V, found bool) {
	element, found := c.entries[key]
	if !found {
		return value, false
	}
	c.byUse.MoveToFront(element)
	return element.Value.(entry[K, V]).value, true
}

// Add stores a value, and drops any earlier one of that key. A value that weighs more than the limit is dropped at
// once.
func (c *Cache[K, V]) Add(key K, value V, weight int64) {
	c.Remove(key)
	if weight > c.limit {
		c.dropped(value)
		return
	}
	c.entries[key] = c.byUse.PushFront(entry[K, V]{key, value, weight})
	c.weight += weight
	c.trim(c.limit)
}

// Remove drops an entry, if there is one.
func (c *Cache[K, V]) Remove(key K) {
	if element, found := c.entries[key]; found {
		removed := c.byUse.Remove(element).(entry[K, V])
		delete(c.entries, key)
		c.weight -= removed.weight
		c.dropped(removed.value)
	}
}

// SetLimit changes the limit, and drops the entries that no longer fit.
func (c *Cache[K, V]) SetLimit(limit int64) {
	c.limit = limit
	c.trim(limit)
}

// Clear drops every entry.
func (c *Cache[K, V]) Clear() { c.trim(-1) }

func (c *Cache[K, V]) trim(limit int64) {
	for c.weight > limit && c.Len() > 0 {
		c.Remove(c.byUse.Back().Value.(entry[K, V]).key)
	}
}
