package algorithms

// refill adds parts of tokens, of which l.Window make one, up to the capacity.
func (s *State) refill(l Limit, parts wide) {
	tokens, rest := parts.plus(widen(s.Carry)).over(int64(l.Window))
	if tokens >= s.Used {
		s.Used, s.Carry = 0, 0
		return
	}
	s.Used, s.Carry = s.Used-tokens, rest
}

func (s *State) bucketFallsTo(l Limit, target int64) int64 {
	wait, rest := product(s.Used-target, int64(l.Window)).minus(widen(s.Carry)).over(l.Refill)
	if rest > 0 {
		wait++
	}
	return s.At + wait
}

// undoBucket gives back the part of a charge that time has not repaid. Refill
// first covers what was missing before the charge; the rest would have
// overflowed but for the charge, so giving it back too would mint tokens.
func (s *State) undoBucket(l Limit, cost int64, charge Verdict) {
	missingBefore := max(0, l.Max-charge.Remaining-cost-1) // Remaining was rounded down
	refilled := product(max(0, s.At-charge.At), l.Refill)
	repaid := refilled.minus(product(missingBefore, int64(l.Window)))
	s.refill(l, product(cost, int64(l.Window)).minus(repaid))
}
