package files

import (
	"maps"
	"sync"
	"weak"
)

// Parsed shares the result of parsing a file among the parts of a process, for as long as one of
// them holds it. They must not change it. The zero value is ready, and safe for concurrent use.
type Parsed[T any] struct {
	mu     sync.Mutex
	values map[string]weak.Pointer[T]
}

// Get calls parse unless it has the value for a key, which names a file and its state.
func (p *Parsed[T]) Get(key string, parse func() (*T, error)) (*T, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if value := p.values[key].Value(); value != nil {
		return value, nil
	}
	value, err := parse()
	if err != nil {
		return nil, err
	}
	if p.values == nil {
		p.values = map[string]weak.Pointer[T]{}
	}
	maps.DeleteFunc(p.values, func(_ string, old weak.Pointer[T]) bool { return old.Value() == nil })
	p.values[key] = weak.Make(value)
	return value, nil
}
