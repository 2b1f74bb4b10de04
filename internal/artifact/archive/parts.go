package archive

import (
	"cmp"
	"slices"
	"strings"
)

// Part is a file, or a folder with all that is in it.
type Part struct {
	// Name ends in a slash for a folder.
	Name  string `json:"name"`
	Size  int64  `json:"size"`
	Files int    `json:"files"`
}

// Largest returns the n largest parts of sorted files. A part is what lies at
// the root, except that each installed package is its own.
func Largest(files []File, n int) []Part {
	var parts []Part
	for _, f := range files {
		end := 0
		for segment := range strings.SplitAfterSeq(f.Name, "/") {
			end += len(segment)
			if !slices.Contains([]string{"node_modules/", "nodejs/", "python/", "site-packages/", "vendor/"}, segment) && !strings.HasPrefix(segment, "@") {
				break
			}
		}
		if len(parts) == 0 || parts[len(parts)-1].Name != f.Name[:end] {
			parts = append(parts, Part{Name: f.Name[:end]})
		}
		parts[len(parts)-1].Size += f.Size
		parts[len(parts)-1].Files++
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(b.Size, a.Size) })
	return parts[:min(n, len(parts))]
}
