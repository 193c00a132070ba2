package trace

import "container/heap"

const (
	// disorderMs is how far out of order the lines of an access log may be. A
	// server stamps a request when it arrives, and logs it when it ends.
	disorderMs = 5 * 60 * 1000
	// maxSorterBytes holds five minutes of some 8,000 requests a second. A full
	// sorter gives up its oldest line early.
	maxSorterBytes = 256 << 20
)

// sorter puts hits in order of time and, within one time, of line.
type sorter struct {
	hits     []*hit // a heap
	bytes    int
	newestMs int64
}

func (s *sorter) push(h *hit) {
	s.bytes += h.size()
	s.newestMs = max(s.newestMs, h.atMs)
	heap.Push(s, h)
}

// ready says that the oldest hit need not wait for further lines.
func (s *sorter) ready() bool {
	return len(s.hits) > 0 && (s.hits[0].atMs <= s.newestMs-disorderMs || s.bytes > maxSorterBytes)
}

func (s *sorter) pop() *hit {
	h := heap.Pop(s).(*hit)
	s.bytes -= h.size()
	return h
}

func (s *sorter) Len() int      { return len(s.hits) }
func (s *sorter) Swap(i, j int) { s.hits[i], s.hits[j] = s.hits[j], s.hits[i] }
func (s *sorter) Push(h any)    { s.hits = append(s.hits, h.(*hit)) }

func (s *sorter) Less(i, j int) bool {
	a, b := s.hits[i], s.hits[j]
	return a.atMs < b.atMs || a.atMs == b.atMs && a.line < b.line
}

func (s *sorter) Pop() any {
	last := len(s.hits) - 1
	h := s.hits[last]
	s.hits[last], s.hits = nil, s.hits[:last]
	return h
}
