package datadir

import (
	"bytes"
	"errors"
	"os"
	"slices"
)

// Load calls visit with every block, in the order of appending. The block is
// valid during the call only, and must not be changed. visit must not use the store.
//
// A torn tail is cut off. A file with any other fault, or with a block for
// which visit returns an error, is set aside, logged and counted by
// Store.Damaged; its other blocks are visited and stay in the log. None of that
// is an error: Load fails only if the system refuses to read or rename a file.
func (l *Log) Load(visit func(block []byte) error) error {
	return l.LoadFiles(func(blocks [][]byte, errs []error) {
		for i, block := range blocks {
			errs[i] = visit(block)
		}
	})
}

// LoadFiles is Load with all blocks of a file at once. visit puts each block's error in errs.
func (l *Log) LoadFiles(visit func(blocks [][]byte, errs []error)) error {
	var content bytes.Buffer
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	err := errors.Join(l.store.usable(), l.finishSegment())
	for i := 0; err == nil && i < len(l.segments); i++ {
		err = l.loadSegment(&l.segments[i], &content, visit)
	}
	l.segments = slices.DeleteFunc(l.segments, func(s segment) bool { return s.size == 0 })
	if err != nil {
		return err
	}
	return l.shrinkTo(l.segments)
}

// loadSegment leaves the segment with size 0 if its file is gone.
func (l *Log) loadSegment(seg *segment, buffer *bytes.Buffer, visit func([][]byte, []error)) error {
	name := l.fileName(seg.number)
	path := l.store.path(name)
	content, err := readInto(buffer, path, seg.size)
	if err != nil {
		return err
	}
	var offsets []int
	var blocks [][]byte
	found, err := decode(name, content, l.store.key, func(offset int, block []byte) error {
		offsets, blocks = append(offsets, offset), append(blocks, block)
		return nil
	})
	if err != nil {
		return err
	}
	errs := make([]error, len(blocks))
	visit(blocks, errs)
	var accepted []int
	for i, offset := range offsets {
		if errs[i] == nil {
			accepted = append(accepted, offset)
		} else {
			found.note(offset, errs[i])
		}
	}
	if found.damage != nil {
		return l.salvage(seg, content, accepted, found.damage)
	}
	if found.tornBytes > 0 {
		l.store.logger.Warn("a data file ends in an unfinished write, as after a crash: dropping that write",
			"file", path, "bytes", found.tornBytes)
	}
	switch {
	case len(accepted) == 0:
		l.resize(seg, 0)
		return l.store.remove(name)
	case found.tornBytes > 0:
		l.resize(seg, int64(len(content)-found.tornBytes))
		return os.Truncate(path, seg.size)
	}
	return nil
}

// readInto is os.ReadFile in memory that is used again, which spares a large log most runs of the garbage collector.
func readInto(buffer *bytes.Buffer, path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It has only been read.
	buffer.Reset()
	buffer.Grow(int(size) + bytes.MinRead)
	_, err = buffer.ReadFrom(file)
	return buffer.Bytes(), err
}

// salvage sets a damaged segment aside, and puts its accepted blocks in its
// place, so that the next start finds them too.
func (l *Log) salvage(seg *segment, content []byte, accepted []int, damage error) error {
	name := l.fileName(seg.number)
	l.damaged = true
	var size int64
	if len(accepted) > 0 {
		copied, err := l.store.copyToTemp(name, content, l.store.key, func(offset int) bool {
			_, found := slices.BinarySearch(accepted, offset)
			return found
		})
		size = copied.size
		if err != nil {
			l.store.logger.Error("cannot save the readable part of a damaged data file: it is in memory only",
				"file", l.store.path(name), "error", err.Error())
		}
	}
	if err := l.store.setAside(name, damage, len(accepted)); err != nil {
		return err
	}
	l.resize(seg, size)
	if size == 0 {
		return nil
	}
	return l.store.commitTemp(name)
}
