package gitfs

import (
	"context"
	"io/fs"
	"path"
	"slices"
)

// placeholders only keep an otherwise empty folder in git.
var placeholders = []string{".gitkeep", ".keep", ".gitignore", "README.md"}

// Ignored reports whether the snapshot has nothing at or below name because git
// ignores it, as it does what a build makes. The rules are the working tree's.
func (s *Snapshot) Ignored(ctx context.Context, name string) bool {
	name, _, inside := s.Resolve(name)
	if info, err := fs.Stat(s, name); !inside || err == nil && !info.IsDir() {
		return false
	}
	if slices.ContainsFunc(s.Files(name), func(file string) bool { return !slices.Contains(placeholders, path.Base(file)) }) {
		return false
	}
	if known, asked := s.repo.ignored.Load(name); asked {
		return known.(bool)
	}
	// A name below it meets each of the rules "dist", "dist/" and "dist/*".
	_, ignored, _ := s.repo.ask(ctx, "check-ignore", "--no-index", "--quiet", "--", "./"+path.Join(name, "any"))
	s.repo.ignored.Store(name, ignored)
	return ignored
}
