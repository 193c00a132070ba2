package algorithms

import "math/bits"

// ceiling is where debts and waits saturate. The sum of two saturated values
// and a time still fits an int64.
const ceiling = 1 << 61

// wide is an unsigned 128-bit integer, for products of an amount and a time.
type wide struct{ hi, lo uint64 }

// product multiplies two non-negative numbers.
func product(a, b int64) wide {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return wide{hi, lo}
}

func widen(n int64) wide { return wide{lo: uint64(n)} }

func (w wide) plus(v wide) wide {
	lo, carry := bits.Add64(w.lo, v.lo, 0)
	return wide{w.hi + v.hi + carry, lo}
}

// minus stops at zero.
func (w wide) minus(v wide) wide {
	lo, borrow := bits.Sub64(w.lo, v.lo, 0)
	hi, borrow := bits.Sub64(w.hi, v.hi, borrow)
	if borrow != 0 {
		return wide{}
	}
	return wide{hi, lo}
}

// over divides by a positive number, rounding down and saturating at ceiling.
func (w wide) over(divisor int64) (quotient, rest int64) {
	if w.hi >= uint64(divisor) {
		return ceiling, 0
	}
	q, r := bits.Div64(w.hi, w.lo, uint64(divisor))
	if q >= ceiling {
		return ceiling, 0
	}
	return int64(q), int64(r)
}
