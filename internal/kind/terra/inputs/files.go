package inputs

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/gitfs"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// files is a tree as it would be after `terragrunt stack generate`. It asks the
// real one each question once.
type files struct {
	parser *Parser
	tree   unit.Tree
	// root is the tree's place on disk, with slashes.
	root string
	// generated holds the folders that stacks fill, by path.
	generated map[string]*generated

	types    map[string]fileType
	listings map[string][]fs.DirEntry
	parsed   map[string]*file
	physical map[string]string
	searches map[searchKey]searchResult
}

type fileType int

const (
	absent fileType = iota
	regular
	folder
)

func newFiles(parser *Parser, tree unit.Tree) *files {
	return &files{
		parser: parser, tree: tree, root: filepath.ToSlash(tree.Root), generated: map[string]*generated{},
		types: map[string]fileType{}, listings: map[string][]fs.DirEntry{}, parsed: map[string]*file{}, physical: map[string]string{},
		searches: map[searchKey]searchResult{},
	}
}

// absolute is a path in the tree as Terragrunt's functions give it.
func (f *files) absolute(name string) string { return path.Join(f.root, name) }

// resolve returns the path in the tree of name, which starts at dir unless it is absolute.
func (f *files) resolve(dir, name string) (string, bool) {
	if path.IsAbs(name) || filepath.IsAbs(name) {
		return relative(f.root, path.Clean(name))
	}
	joined := path.Join(dir, name)
	return joined, joined != ".." && !strings.HasPrefix(joined, "../")
}

// relative returns the path of name from dir, if name is dir or lies below it.
func relative(dir, name string) (string, bool) {
	switch {
	case name == dir:
		return ".", true
	case dir == ".":
		return name, true
	}
	return strings.CutPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// origin returns the file that a stack copies to name, or else name itself.
func (f *files) origin(name string) string {
	for dir := name; len(f.generated) > 0 && dir != "."; dir = path.Dir(dir) {
		if copied := f.generated[dir]; copied != nil && copied.source != "" {
			return path.Join(copied.source, name[len(dir):])
		}
	}
	return name
}

// inRepository adds, for each read of a generated path, one of the path that it is copied from.
func (f *files) inRepository(reads []unit.Read) []unit.Read {
	for _, read := range reads {
		if origin := f.origin(read.Path); origin != read.Path {
			read.Path = origin
			reads = append(reads, read)
		}
	}
	return reads
}

// stored is where the content of name is. A stack's copy goes over what is already there.
func (f *files) stored(name string) string {
	if origin := f.origin(name); origin != name && f.stat(origin) != absent {
		return origin
	}
	return name
}

func (f *files) stat(name string) fileType {
	found, seen := f.types[name]
	if !seen {
		// A commit has no .git, which configurations search for to find the root.
		if info, err := fs.Stat(f.tree.FS, name); err == nil && !info.IsDir() {
			found = regular
		} else if err == nil || name == ".git" {
			found = folder
		}
		f.types[name] = found
	}
	return found
}

func (f *files) typeOf(name string) fileType { return f.stat(f.stored(name)) }

func (f *files) isFile(name string) bool { return f.typeOf(name) == regular }

// list returns the entries of a folder, or none if it cannot be read.
func (f *files) list(dir string) []fs.DirEntry {
	dir = f.stored(dir)
	entries, seen := f.listings[dir]
	if !seen {
		entries, _ = fs.ReadDir(f.tree.FS, dir)
		f.listings[dir] = entries
	}
	return entries
}

// names returns the files in dir that accept takes.
func (f *files) names(dir string, accept func(string) bool) (names []string) {
	for _, entry := range f.list(dir) {
		if !entry.IsDir() && accept(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// prefetch tells a commit that the files in Folders that accept takes are about to be read.
func (f *files) prefetch(accept func(string) bool) {
	commit, isCommit := f.tree.FS.(*gitfs.Snapshot)
	if !isCommit {
		return
	}
	var names []string
	for _, folder := range f.tree.Folders {
		for _, name := range folder.Files {
			if accept(name) {
				names = append(names, path.Join(folder.Path, name))
			}
		}
	}
	commit.Prefetch(names)
}

func (f *files) text(name string) (string, error) {
	data, err := fs.ReadFile(f.tree.FS, f.stored(name))
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return string(data), err
}

// parse returns a file of HCL. One that cannot be read is broken.
func (f *files) parse(name string) *file {
	name = f.stored(name)
	parsed, seen := f.parsed[name]
	if !seen {
		if text, err := f.text(name); err == nil {
			parsed = f.parser.parse(source{name, text, syntaxOf(name)})
		} else {
			parsed = &file{broken: name + ": " + err.Error()}
		}
		f.parsed[name] = parsed
	}
	return parsed
}

// followed returns the folder dir with its symbolic links followed.
func (f *files) followed(dir string) string {
	resolved, seen := f.physical[dir]
	if !seen {
		var inside bool
		if resolved, _, inside = gitfs.Resolve(f.tree.FS, dir); !inside {
			resolved = dir
		}
		f.physical[dir] = resolved
	}
	return resolved
}

// walk calls visit for the files at most depth folders below dir, by their paths from it.
func (f *files) walk(dir string, depth int, visit func(name string)) {
	var descend func(below string, depth int, trail []string)
	descend = func(below string, depth int, trail []string) {
		here := f.followed(f.stored(path.Join(dir, below)))
		if depth < 0 || slices.Contains(trail, here) {
			return
		}
		for _, entry := range f.list(here) {
			name := path.Join(below, entry.Name())
			if entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && f.typeOf(path.Join(dir, name)) == folder {
				descend(name, depth-1, append(trail, here))
			} else {
				visit(name)
			}
		}
	}
	descend(".", depth, nil)
}
