package actor

import (
	"cmp"
	"sync"
	"time"

	"github.com/weir-limiter/weir/internal/datadir"
	"github.com/weir-limiter/weir/shard"
)

// run is the next changes for one table.
type run struct {
	targets []shard.Target
	records [][]byte
}

// restore fills the tables from the disk, each on a goroutine of its own.
func restore(log *datadir.Log, tables []*shard.Table) error {
	return log.LoadFiles(func(blocks [][]byte, errs []error) {
		var running sync.WaitGroup
		var failing sync.Mutex
		for _, table := range tables {
			running.Go(func() {
				var next run
				for i, block := range blocks {
					if err := next.restoreBlock(table, block); err != nil {
						failing.Lock()
						errs[i] = err
						failing.Unlock()
					}
				}
			})
		}
		running.Wait()
	})
}

// restoreBlock takes a table's part of a block. A log names shards in no order,
// so it takes the changes in runs, whose waits for memory overlap.
func (r *run) restoreBlock(table *shard.Table, block shard.ChangeList) error {
	stripe := table.Stripe()
	err := block.Each(shard.Count, func(id shard.ID, records []byte) error {
		if !stripe.Has(id) {
			return nil
		}
		r.targets, r.records = append(r.targets, shard.Target{Shard: id, Key: shard.KeyOfRecords(records)}), append(r.records, records)
		if len(r.records) < shard.WarmAhead {
			return nil
		}
		return r.absorb(table)
	})
	return cmp.Or(err, r.absorb(table))
}

// absorb empties the run, also if it fails.
func (r *run) absorb(table *shard.Table) error {
	targets, records, now := r.targets, r.records, time.Now().UnixMilli()
	r.targets, r.records = targets[:0], records[:0]
	table.Warm(targets)
	for i, target := range targets {
		if _, err := table.Absorb(target.Shard, records[i], shard.Restore, 0, now); err != nil {
			return err
		}
	}
	return nil
}
