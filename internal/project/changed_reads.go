package project

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/gitfs"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// findings collects the reasons for which one unit is affected.
type findings struct {
	diff *gitfs.Diff
	// all asks for every changed file, and not just the first.
	all     bool
	reasons []Reason
	// seen holds the files and texts that reasons has.
	seen map[string]bool
}

// examine holds the inputs that d has in files against the diff. when opens the texts of its doubts.
func (f *findings) examine(ctx context.Context, files *gitfs.Snapshot, d unit.Definition, when string) unit.Inputs {
	inputs, err := d.Inputs(ctx)
	if err != nil {
		inputs.Unknown = append(slices.Clip(inputs.Unknown), diag.From(err).Error())
	}
	// An exhaustive list also has the paths that were only tried, or that the unit itself writes.
	if len(inputs.Unknown) == 0 && !inputs.Exhaustive {
		inputs.Unknown = builtElsewhere(ctx, files, inputs.Reads)
	}
	for _, text := range inputs.Unknown {
		if f.first(text) {
			f.reasons = append(f.reasons, Reason{Text: when + text, Unknown: true})
		}
	}
	for _, read := range inputs.Reads {
		if !f.all && len(f.reasons) > 0 {
			break
		}
		(&search{findings: f, files: files, read: read}).follow(path.Clean(read.Path), "", nil)
	}
	return inputs
}

// builtElsewhere names the code that a unit takes from a build which firstgo cannot see, such as dist/.
func builtElsewhere(ctx context.Context, files *gitfs.Snapshot, reads []unit.Read) (doubts []string) {
	for _, read := range reads {
		if name := path.Clean(read.Path); read.Below && files.Ignored(ctx, name) {
			doubts = append(doubts, "git ignores "+name+", so what it is built from is unknown")
		}
	}
	return doubts
}

func (f *findings) first(key string) bool {
	if f.seen == nil {
		f.seen = map[string]bool{}
	}
	first := !f.seen[key]
	f.seen[key] = true
	return first
}

// search looks for the changes that one read sees.
type search struct {
	*findings
	files *gitfs.Snapshot
	read  unit.Read
	// followed counts the links under the read's path that have been followed.
	followed int
}

// follow examines the path name, which the read knows as below: "" for its own
// path, or else that of a link under it. trail holds the links that led here.
func (s *search) follow(name, below string, trail []string) {
	resolved, links, inside := s.files.Resolve(name)
	for _, submodule := range s.diff.Unseen {
		if inside && within(resolved, submodule) {
			s.found(submodule, trail)
		}
	}
	isFolder := false
	if s.read.Below && inside {
		info, err := fs.Stat(s.files, resolved)
		isFolder = err == nil && info.IsDir()
	}
	// A changed link to a folder counts if anything behind it does.
	counts := s.accepts(below)
	if isFolder && len(links) > 0 {
		counts = len(s.files.Links(resolved)) > 0 ||
			slices.ContainsFunc(s.files.Files(resolved), func(file string) bool { return s.accepts(under(below, resolved, file)) })
	}
	for _, link := range links {
		if counts && s.diff.At(link) != "" {
			s.found(link, trail)
		}
		trail = append(slices.Clip(trail), link)
	}
	if !inside {
		return
	}
	// Under a read of a folder, only files count, and not the folder's coming or going.
	if change := s.diff.At(resolved); change != "" && counts && (!s.read.Below || s.diff.HasFile(resolved)) {
		s.found(resolved, trail)
	}
	if !s.read.Below {
		return
	}
	for _, file := range s.diff.Files(resolved) {
		if s.accepts(under(below, resolved, file)) || slices.Contains(s.diff.Unseen, file) {
			if s.found(file, trail); !s.all {
				return
			}
		}
	}
	for _, link := range s.files.Links(resolved) {
		if s.followed++; s.followed > maxFollowed {
			if text := s.read.Path + " holds too many links to follow"; s.first(text) {
				s.reasons = append(s.reasons, Reason{Text: text, Unknown: true})
			}
			return
		}
		if !slices.Contains(trail, link) {
			s.follow(link, under(below, resolved, link), trail)
		}
	}
}

// maxFollowed bounds the search through folders that all link to each other, whose ways are too many to try.
const maxFollowed = 100_000

func (s *search) accepts(name string) bool {
	return name == "" || s.read.Match == nil || s.read.Match(name)
}

// under returns the name by which a read knows file, which lies in the folder dir that it knows as below.
func under(below, dir, file string) string {
	if dir != "." {
		file = strings.TrimPrefix(file, dir+"/")
	}
	if below == "" {
		return file
	}
	return below + "/" + file
}

func (s *search) found(file string, trail []string) {
	if s.first(file) {
		via := slices.Concat(s.read.Via, trail)
		slices.Reverse(via)
		s.reasons = append(s.reasons, Reason{File: file, Change: s.diff.At(file), Via: via})
	}
}
