// Package sized reuses working memory among jobs of about the same size.
package sized

import (
	"math/bits"
	"sync"
)

// classes grow by a factor of four, and the last takes all that are larger.
const classes = 12

// Pool is a sync.Pool for each class of size. In a single one, every item grows
// to the largest job in time, and many small jobs then hold as much as many large.
// The zero Pool is ready to use, from any goroutine.
type Pool[Item any] struct {
	pools [classes]sync.Pool
}

// Get returns an item that served a job of about this size, or nil.
func (p *Pool[Item]) Get(size int) *Item {
	item, _ := p.class(size).Get().(*Item)
	return item
}

// Put takes an item back after a job of this size.
func (p *Pool[Item]) Put(size int, item *Item) { p.class(size).Put(item) }

func (p *Pool[Item]) class(size int) *sync.Pool {
	return &p.pools[min(bits.Len(uint(size))/2, classes-1)]
}
