package inputs

import (
	"slices"
	"strings"
)

// File is a file of the tree, with its content.
type File struct{ Name, Text string }

// Code is the files that decide how a unit's tools run.
type Code struct {
	// Configs holds the files that Terragrunt evaluates. Complete says that it has them all, in any environment.
	Configs  []File
	Complete bool
	// Module holds the root module's own files.
	Module []File
	// Versions holds the files from which a version manager picks the tools, sorted.
	Versions []File
}

// Code returns the code of a unit from Find or At.
func (t *Tree) Code(u Unit) (code Code) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s := t.begin(u.Dir, listing)
	w := &workingCopy{files: t.files, dir: u.Dir, unitDir: u.Dir}
	if u.Terragrunt {
		c := s.open(s.configIn(u.Dir), nil)
		c.visitAll()
		w = c.workingCopy()
	}
	for _, f := range s.trace.configs {
		code.Configs = append(code.Configs, File{f.name, f.text})
	}
	code.Complete = len(s.trace.unordered)+len(u.Unordered) == 0
	for _, f := range w.root(s, nil).load(".", isModuleFile) {
		code.Module = append(code.Module, File{f.name, f.text})
	}

	pinned := &trace{purpose: listing}
	t.notePins(u, pinned)
	for _, read := range pinned.reads {
		if text, err := t.files.text(read.Path); err == nil {
			code.Versions = append(code.Versions, File{read.Path, text})
		}
	}
	slices.SortFunc(code.Versions, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return code
}
