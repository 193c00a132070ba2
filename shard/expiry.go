package shard

// expiryGrace keeps a record a little longer than this node needs it, in
// milliseconds, for a node whose clock is behind.
const expiryGrace = 1000

// Cursor is a place in a walk over a table's records. The zero Cursor is the start.
type Cursor struct {
	partition, bin int
	// left is the records of the bin that are still to come, plus 1; or 0 before
	// the bin is entered.
	left int
}

// step returns the position of the next record of p, or absent at its end.
func (c *Cursor) step(p *partition) int {
	for b := p.bin(c.bin); b != nil; b = p.bin(c.bin) {
		if c.left == 0 || c.left > b.records.len() {
			c.left = b.records.len() + 1
		}
		c.left--
		if c.left > 0 {
			return c.bin<<positionBits | (c.left - 1)
		}
		c.bin++
	}
	c.bin, c.left = 0, 0
	return absent
}

// walk calls visit for the records after c, until the steps are used up or
// visit returns false. It reports whether it came to the end, where c starts again.
func (t *Table) walk(c *Cursor, steps int, visit func(id ID, i int) bool) (ended bool) {
	for ; steps > 0; steps-- {
		if i := c.step(&t.partitions[c.partition]); i != absent {
			if !visit(t.stripe.Shard(c.partition), i) {
				return false
			}
		} else if c.partition++; c.partition == len(t.partitions) {
			*c = Cursor{}
			return true
		}
	}
	return false
}

// Steps is the length of a whole walk: one step for each record and partition.
func (t *Table) Steps() int { return int(t.stats.Records) + len(t.partitions) }

// Sweep goes on with its walk, and forgets the records that no longer change any answer.
func (t *Table) Sweep(now int64, steps int) {
	t.trimRequests(now)
	t.expireTallies(now)
	tight := t.Crowded() || !t.withinShare(kindBlock)
	t.walk(&t.sweep, steps, func(id ID, i int) bool {
		if r := t.at(id, i); t.expired(r, now) || tight && t.endedBlock(r, now) {
			if r.kind == kindCounter {
				t.stats.Expired++
			}
			t.remove(id, i)
		}
		return true
	})
}

// expired waits for the secondary, which must hear of a refund that emptied a counter.
func (t *Table) expired(r *record, now int64) bool {
	return r.unsent&Replica == 0 && now >= kinds[r.kind].expiry(t, r)+expiryGrace
}
