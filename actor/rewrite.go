package actor

import (
	"errors"
	"slices"
	"time"

	"github.com/weir-limiter/weir/internal/datadir"
	"github.com/weir-limiter/weir/shard"
)

// errStopping ends a rewrite that a closing node does not wait for.
var errStopping = errors.New("the node is closing")

// rewrite replaces the log with the live records. If it does not get to the end it
// takes them out again, so that a disk with too little room is not left full.
func (s *saver) rewrite() error {
	start, err := s.log.Rotate()
	if err != nil {
		return err
	}
	marks, err := s.copyTables([]datadir.Mark{start})
	if err == nil {
		err = s.log.Sync()
	}
	if err != nil {
		return s.takeBack(marks, err)
	}
	if err = s.log.DropBefore(start); err != nil {
		return err
	}
	if err = s.log.SetIncomplete(false); err != nil {
		return err
	}
	if s.failing.Swap(false) {
		s.health.saved()
		s.logger.Info("counters are being saved again")
	}
	return nil
}

// copyTables appends the live records. Changes go on being saved meanwhile, in
// segments of their own: it adds a mark before and after each saving.
func (s *saver) copyTables(marks []datadir.Mark) ([]datadir.Mark, error) {
	var records, bytes int64
	add := func(change shard.Change) bool {
		records++
		return s.add(change)
	}
	rotate := func() error {
		mark, err := s.log.Rotate()
		marks = append(marks, mark)
		return err
	}
	// The tables take turns, so that every file has work for all of them at the next start.
	cursors, ended := make([]shard.Cursor, len(s.tables)), make([]bool, len(s.tables))
	for slices.Contains(ended, false) {
		for table := range s.tables {
			if ended[table] {
				continue
			}
			select {
			case <-s.stopping:
				return marks, errStopping
			default:
			}
			s.do(table, func(t *shard.Table) { ended[table] = t.CopyAll(&cursors[table], copySteps, add) })
			bytes += int64(len(s.block))
			err := s.write()
			if err == nil && time.Since(s.savedAt) >= saveEvery {
				err = errors.Join(rotate(), s.saveChanges(), rotate())
			}
			if err != nil {
				return marks, err
			}
		}
	}
	s.recordBytes = max(usualRecordBytes, bytes/max(1, records))
	return marks, nil
}

// takeBack drops what copyTables has copied, which lies between every other pair of its marks.
func (s *saver) takeBack(marks []datadir.Mark, cause error) error {
	end, err := s.log.Rotate()
	for marks = append(marks, end); len(marks) > 0; marks = marks[2:] {
		err = errors.Join(err, s.log.Drop(marks[0], marks[1]))
	}
	if errors.Is(cause, errStopping) {
		return err
	}
	return errors.Join(cause, err)
}
