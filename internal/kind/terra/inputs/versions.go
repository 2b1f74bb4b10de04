package inputs

import (
	"path"
	"slices"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/unit"
)

// versionFiles lists the files of version managers. One that pins several tools
// hides those farther up only for the tools that it names.
var versionFiles = []struct {
	name            string
	terragruntOnly  bool
	severalPrograms bool
}{
	{name: ".terraform-version"},
	{name: ".opentofu-version"},
	{name: ".terragrunt-version", terragruntOnly: true},
	{name: ".tool-versions", severalPrograms: true},
	{name: "mise.toml", severalPrograms: true},
	{name: ".mise.toml", severalPrograms: true},
}

// pinned returns the version files that apply to u, and the nearer places where one could appear.
// The list is not exhaustive if a farther file was passed over for what it does not say.
func (t *Tree) pinned(u Unit) (reads []unit.Read, exhaustive bool) {
	exhaustive = true
	folders := []string{u.Dir}
	for dir := u.Dir; dir != "."; {
		dir = path.Dir(dir)
		folders = append(folders, dir)
	}
	reads = make([]unit.Read, 0, len(folders)*len(versionFiles))
	for _, file := range versionFiles {
		if file.terragruntOnly && !u.Terragrunt {
			continue
		}
		unpinned := []string{"terraform", "opentofu"}
		if u.Terragrunt {
			unpinned = append(unpinned, "terragrunt")
		}
		hidden := false
		for _, dir := range folders {
			name, before := strings.TrimPrefix(dir+"/"+file.name, "./"), len(unpinned)
			exists := t.files.isFile(name)
			if exists && file.severalPrograms {
				text, _ := t.files.text(name)
				unpinned = slices.DeleteFunc(unpinned, func(tool string) bool { return namesTool(text, tool) })
			} else if exists {
				unpinned = nil
			}
			if !hidden || len(unpinned) < before {
				reads = append(reads, unit.Read{Path: name})
			} else {
				exhaustive = false
			}
			if hidden = hidden || exists; len(unpinned) == 0 {
				break
			}
		}
	}
	return reads, exhaustive
}

// namesTool reports whether a line of text pins tool, and not merely one such as terraform-docs.
func namesTool(text, tool string) bool {
	for line := range strings.Lines(text) {
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n=\"'[]", r) })
		if len(words) > 0 && words[0][strings.LastIndexAny(words[0], ":/.")+1:] == tool {
			return true
		}
	}
	return false
}
