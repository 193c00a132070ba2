package shard

import "slices"

// chunkRecords makes a chunk 224 bytes, which is one of the allocator's sizes.
const chunkRecords = 4

// array is a growing array of records, kept in chunks of one size. A plain slice
// for each shard would climb through the allocator's sizes and leave their pages
// half empty.
type array struct {
	// last follows the full chunks. It is empty only if the array is.
	last []record
	full []*[chunkRecords]record
}

func (r *array) len() int { return len(r.full)*chunkRecords + len(r.last) }

// at is valid until the next push or pop.
func (r *array) at(i int) *record {
	if chunk := uint(i) / chunkRecords; chunk < uint(len(r.full)) {
		return &r.full[chunk][uint(i)%chunkRecords]
	}
	return &r.last[i-len(r.full)*chunkRecords]
}

func (r *array) push(added record) {
	if len(r.last) == chunkRecords {
		r.full, r.last = append(r.full, (*[chunkRecords]record)(r.last)), nil
	}
	if r.last == nil {
		r.last = make([]record, 0, chunkRecords)
	}
	r.last = append(r.last, added)
}

// pop drops the last record.
func (r *array) pop() {
	r.last = r.last[:len(r.last)-1]
	switch n := len(r.full); {
	case len(r.last) == 0 && n == 0:
		*r = array{}
	case len(r.last) == 0:
		r.last, r.full = r.full[n-1][:], slices.Delete(r.full, n-1, n)
		if 4*len(r.full) < cap(r.full) {
			r.full = slices.Clone(r.full)
		}
	}
}
