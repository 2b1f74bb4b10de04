package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/firstgo-dev/firstgo/internal/atomicfile"
	"github.com/firstgo-dev/firstgo/internal/diag"
)

// IgnoreFile is the name of the files that add to the default rules, or take them back.
const IgnoreFile = ".firstgoignore"

const (
	whySecrets = "may hold secrets"
	whyWorking = "a tool's working file"
	whyRules   = "holds the rules"
)

// defaultReason says why a file or folder of this name stays out by default, or is empty.
func defaultReason(base string) string {
	switch base {
	case ".env":
		return whySecrets
	case IgnoreFile:
		return whyRules
	case ".git", ".aws-sam", ".firstgo", ".DS_Store",
		".terraform", ".terraform.lock.hcl", ".terraform.tfstate.lock.info", "tfplan",
		".terragrunt-cache", ".terragrunt-stack", ".terragrunt-stack-manifest", ".terragrunt-init-required",
		".terragrunt-source-manifest", ".terragrunt-module-manifest", ".terragrunt-source-version":
		return whyWorking
	}
	// States and saved plans hold secrets in clear text.
	if extension := path.Ext(strings.TrimSuffix(base, ".backup")); extension == ".tfstate" || extension == ".tfplan" {
		return whyWorking
	}
	if strings.HasPrefix(base, "terraform.tfstate.") || strings.HasPrefix(base, atomicfile.TempPrefix) {
		return whyWorking
	}
	return ""
}

// pattern is one line in gitignore syntax.
type pattern struct {
	glob string
	// anchored patterns match the path from their file's folder, and others the base name.
	anchored, foldersOnly, takesBack bool
	why                              string
}

// parsePatterns reads gitignore syntax. file names the text in errors and reasons.
func parsePatterns(text, file string) ([]pattern, error) {
	var patterns []pattern
	for index, line := range strings.Split(text, "\n") {
		line = strings.TrimSuffix(line, "\r")
		if trimmed := strings.TrimRight(line, " "); trimmed != line && (len(trimmed)-len(strings.TrimRight(trimmed, `\`)))%2 == 1 {
			line = trimmed + " "
		} else {
			line = trimmed
		}
		if line == "" || line[0] == '#' {
			continue
		}
		p := pattern{why: fmt.Sprintf("%s:%d", file, index+1)}
		p.glob, p.takesBack = strings.CutPrefix(line, "!")
		p.glob, p.foldersOnly = strings.CutSuffix(p.glob, "/")
		p.anchored = strings.Contains(p.glob, "/")
		p.glob = asDoublestar(strings.TrimPrefix(p.glob, "/"))
		if !doublestar.ValidatePattern(p.glob) || strings.Contains(p.glob, "[:") || strings.HasPrefix(p.glob, "./") || strings.HasPrefix(p.glob, "../") {
			return nil, diag.Input("bad-ignore-rule", "cannot use the rule %q", line).At(file, index+1).
				Then("write it in gitignore syntax, with no ./ or ../ in front and no class such as [:alpha:]")
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// asDoublestar covers where that library differs from git: braces are plain
// characters, a run of stars is two, and a/** does not match a itself.
func asDoublestar(glob string) string {
	var out strings.Builder
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\' && i+1 < len(glob):
			out.WriteByte(c)
			i++
		case c == '{' || c == '}':
			out.WriteByte('\\')
		case strings.HasPrefix(glob[i:], "***"):
			continue
		}
		out.WriteByte(glob[i])
	}
	if strings.HasSuffix(out.String(), "/**") {
		out.WriteString("/*")
	}
	return out.String()
}

// scope is the patterns of one file, linked to those that they overrule. A nil
// scope has the default rules alone.
type scope struct {
	outer    *scope
	patterns []pattern
	// A path from the packaged folder becomes one from this file's folder by
	// losing strip and gaining lead.
	strip, lead string
}

// with adds an ignore file, which may be in UTF-16, as PowerShell writes it.
func (s *scope) with(data []byte, file, strip, lead string) (*scope, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, unreadable(file, err)
	}
	patterns, err := parsePatterns(string(text), file)
	return &scope{s, patterns, strip, lead}, err
}

const whyUnneeded = "not needed at run time"

// baseScope holds a Source's LeaveOut.
func baseScope(leaveOut []string) (*scope, error) {
	patterns, err := parsePatterns(strings.Join(leaveOut, "\n"), "the default rules")
	for i := range patterns {
		patterns[i].why = whyUnneeded
	}
	return &scope{patterns: patterns}, err
}

// reason says why name, a slash path from the packaged folder, stays out, or is empty.
func (s *scope) reason(name string, isDir bool) string {
	base := name[strings.LastIndexByte(name, '/')+1:]
	for ; s != nil; s = s.outer {
		for _, p := range slices.Backward(s.patterns) {
			subject := base
			if p.anchored {
				subject = s.lead + name[len(s.strip):]
			}
			if (isDir || !p.foldersOnly) && doublestar.MatchUnvalidated(p.glob, subject) {
				if p.takesBack {
					// A broad rule such as !*/ or !src/** is not consent to ship secrets or .git.
					if defaultReason(base) != "" && onlyWildcards(path.Base(p.glob)) {
						continue
					}
					return ""
				}
				return p.why
			}
		}
	}
	return defaultReason(base)
}

func onlyWildcards(glob string) bool {
	for {
		if glob = strings.TrimLeft(glob, "*?"); !strings.HasPrefix(glob, "[") {
			return glob == ""
		}
		_, glob, _ = strings.Cut(glob, "]")
	}
}

// Rules is the leave-out rules of one folder of an fs.FS, such as a git commit.
// It is safe for concurrent use.
type Rules struct {
	fsys fs.FS
	dir  string
	// Files holds the path in the FS of each ignore file that the folders above
	// could have, whether or not it exists. A change there can change the zip.
	Files []string

	mutex  sync.Mutex
	scopes map[string]*scope
}

// LoadRules reads the rules for the folder dir of fsys, whose root is the top
// of the repository. leaveOut is as in Source.
func LoadRules(fsys fs.FS, dir string, leaveOut ...string) (*Rules, error) {
	r := &Rules{fsys: fsys, dir: dir}
	for above := dir; above != "." && above != "/"; {
		above = path.Dir(above)
		r.Files = append(r.Files, path.Join(above, IgnoreFile))
	}
	s, err := baseScope(leaveOut)
	if err != nil {
		return nil, err
	}
	for _, file := range slices.Backward(r.Files) {
		lead := strings.TrimPrefix(dir+"/", strings.TrimSuffix(file, IgnoreFile))
		if s, err = r.read(s, file, "", lead); err != nil {
			return nil, err
		}
	}
	if s, err = r.read(s, path.Join(dir, IgnoreFile), "", ""); err != nil {
		return nil, err
	}
	r.scopes = map[string]*scope{"": s}
	return r, nil
}

func (r *Rules) read(outer *scope, file, strip, lead string) (*scope, error) {
	data, err := fs.ReadFile(r.fsys, file)
	if err == nil {
		return outer.with(data, file, strip, lead)
	}
	if info, statErr := fs.Stat(r.fsys, path.Dir(file)); errors.Is(err, fs.ErrNotExist) || (statErr == nil && !info.IsDir()) {
		return outer, nil
	}
	return nil, unreadable(file, err)
}

// Match reports whether the file name, a slash path from the folder, can affect
// the zip: it goes in, or it holds rules. In doubt it is true.
func (r *Rules) Match(name string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s := r.scopes[""]
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		if s.reason(name[:i], true) != "" {
			return false
		}
		folder := name[:i+1]
		if _, known := r.scopes[folder]; !known {
			inner, err := r.read(s, path.Join(r.dir, folder, IgnoreFile), folder, "")
			if err != nil {
				return true
			}
			r.scopes[folder] = inner
		}
		s = r.scopes[folder]
	}
	return path.Base(name) == IgnoreFile || s.reason(name, false) == ""
}
