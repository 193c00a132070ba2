package algorithms

func (s *State) advanceFixed(l Limit, now int64) {
	if now >= l.Window.end(s.At) {
		s.Used = 0
	}
}

func (s *State) undoFixed(l Limit, cost, chargedAt int64) {
	if l.Window.start(chargedAt) == l.Window.start(s.At) {
		s.Used = max(0, s.Used-cost)
	}
}
