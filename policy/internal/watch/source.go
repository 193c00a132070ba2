package watch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// maxEntries bounds the files and directories of a tree.
const maxEntries = 100_000

// Source is a file, or the files of a directory tree. Symbolic links are
// followed, afresh on each look.
type Source struct {
	Path string
	// Tree says that Path is a directory.
	Tree bool
	// Skip, if set, leaves out the files and directories of a tree by their base names.
	Skip func(name string) bool
	// MaxBytes bounds the size of all files together.
	MaxBytes int64
}

// File is the content of one file. Its Path starts with that of its Source.
type File struct {
	Path string
	Data []byte
}

// TooLargeError reports content above a limit, which is its value in bytes.
type TooLargeError int64

func (e TooLargeError) Error() string {
	return fmt.Sprintf("is larger than the limit of %g MiB", float64(e)/(1<<20))
}

// ReadFile reads a file, or a pipe, of at most maxBytes.
func ReadFile(path string, maxBytes int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // it was only read
	var data bytes.Buffer
	if _, err := data.ReadFrom(io.LimitReader(f, maxBytes+1)); err != nil {
		return nil, err
	}
	if int64(data.Len()) > maxBytes {
		return nil, &fs.PathError{Op: "read", Path: path, Err: TooLargeError(maxBytes)}
	}
	return data.Bytes(), nil
}

// Read returns the files, ordered by name within each directory.
func (s Source) Read() ([]File, error) {
	entries, err := s.list()
	if err != nil {
		return nil, err
	}
	return s.read(entries)
}

type entry struct {
	path string
	info fs.FileInfo
}

func (s Source) read(entries []entry) ([]File, error) {
	files, room := make([]File, len(entries)), s.MaxBytes
	for i, e := range entries {
		data, err := ReadFile(e.path, room)
		if _, tooLarge := errors.AsType[TooLargeError](err); tooLarge {
			return nil, &fs.PathError{Op: "read", Path: s.Path, Err: TooLargeError(s.MaxBytes)}
		}
		if err != nil {
			return nil, err
		}
		files[i], room = File{e.path, data}, room-int64(len(data))
	}
	return files, nil
}

func (s Source) list() ([]entry, error) {
	info, err := os.Stat(s.Path)
	switch {
	case err != nil:
		return nil, err
	case s.Tree:
		w := walk{skip: s.Skip}
		err := w.directory(s.Path, []fs.FileInfo{info})
		return w.files, err
	case !info.Mode().IsRegular(): // opening a pipe could block for ever
		return nil, &fs.PathError{Op: "watch", Path: s.Path, Err: errors.New("is not a regular file, so it cannot be watched")}
	}
	return []entry{{s.Path, info}}, nil
}

type walk struct {
	skip  func(name string) bool
	files []entry
	seen  int
}

// directory adds the regular files under path. A link back to one of parents,
// which ends with path itself, is left out.
func (w *walk) directory(path string, parents []fs.FileInfo) error {
	children, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	if w.seen += len(children); w.seen > maxEntries {
		return fmt.Errorf("%s: the tree has more than %d entries", path, maxEntries)
	}
	for _, child := range children {
		if w.skip != nil && w.skip(child.Name()) {
			continue
		}
		childPath := filepath.Join(path, child.Name())
		info, err := os.Stat(childPath)
		switch {
		case err != nil:
			return err
		case info.Mode().IsRegular():
			w.files = append(w.files, entry{childPath, info})
		case info.IsDir() && !slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }):
			if err := w.directory(childPath, append(parents, info)); err != nil {
				return err
			}
		}
	}
	return nil
}
