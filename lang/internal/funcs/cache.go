package funcs

import "sync"

// A cache remembers what was parsed from a text. When full it starts afresh,
// so that an agent's memory stays bounded while its inputs change.
type cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]func() (V, error)
	bytes   int
}

const (
	cacheEntries = 4096
	cacheBytes   = 16 << 20 // of source text, besides the newest entry's
)

func (c *cache[K, V]) get(key K, size int, parse func() (V, error)) (V, error) {
	c.mu.Lock()
	result, found := c.entries[key]
	if !found {
		if c.entries == nil || len(c.entries) == cacheEntries || c.bytes > cacheBytes {
			c.entries, c.bytes = map[K]func() (V, error){}, 0
		}
		result = sync.OnceValues(parse)
		c.entries[key] = result
		c.bytes += size
	}
	c.mu.Unlock()
	return result()
}
