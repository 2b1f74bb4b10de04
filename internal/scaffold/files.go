// Package scaffold makes files to start from: a firstgo.yaml for what is there,
// its JSON Schema, and the examples. It never overwrites.
package scaffold

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/firstgo-dev/firstgo/internal/diag"
)

// File is a file to create.
type File struct {
	Path string
	Data []byte
}

// Absent fails if anything is at path, a broken link too.
func Absent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return diag.Input("file-exists", "%s exists, and is left as it is", path).Then("move it away to get a new one")
	}
	return nil
}

// Create writes all of the files or, if one exists or cannot be written, none.
func Create(files []File) error {
	for _, file := range files {
		if err := Absent(file.Path); err != nil {
			return err
		}
	}
	for i, file := range files {
		if err := file.create(); err != nil {
			for _, written := range files[:i] {
				_ = os.Remove(written.Path)
			}
			return diag.Input("file-unwritable", "%s cannot be written: %w", file.Path, err)
		}
	}
	return nil
}

func (f File) create() error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o777); err != nil {
		return err
	}
	out, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = out.Write(f.Data)
	if err = errors.Join(err, out.Close()); err != nil {
		_ = os.Remove(f.Path)
	}
	return err
}

// Examples names the examples in all, which has a folder for each.
func Examples(all fs.FS) []string {
	names, _ := fs.Glob(all, "*") // the pattern is well formed
	return names
}

// Example returns one example's files, as they would lie in dir.
func Example(all fs.FS, name, dir string) (files []File, err error) {
	if names := Examples(all); !slices.Contains(names, name) {
		return nil, diag.Input("usage", "there is no example named %s", name).With(diag.Suggest(name, names))
	}
	if there, _ := os.ReadDir(filepath.Clean(dir)); slices.ContainsFunc(there, func(entry fs.DirEntry) bool { return entry.Name() != ".git" }) {
		return nil, diag.Input("file-exists", "%s is not empty", dir).Then("name a new folder")
	}
	err = fs.WalkDir(all, name, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(all, path)
		files = append(files, File{filepath.Join(dir, filepath.FromSlash(path[len(name):])), data})
		return err
	})
	return files, err
}
