package build

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/artifact/archive"
	"github.com/firstgo-dev/firstgo/internal/diag"
)

// pythonBuild installs a function's dependencies and lays its sources over them.
type pythonBuild struct {
	subject
	target pythonTarget
	// project is nil if there are no dependencies.
	project *pythonProject
}

func newPython(s subject, method string) (toolchain, error) {
	if err := s.allowProperties(method); err != nil {
		return nil, err
	}
	target, refusal := newPythonTarget(s.runtime("python", method), s.Architecture)
	if refusal != nil {
		return nil, s.at(nil, refusal)
	}
	manifest, err := s.manifest()
	if err != nil {
		return nil, err
	}
	base := s.dir
	if dir, inside := s.locate(s.baseDir()); inside && (s.BaseDir != "" || s.File != "") {
		base = dir
	}
	p := &pythonBuild{subject: s, target: target}
	if manifest != "" {
		p.project, err = readPython(s.files, manifest, base, "")
	} else {
		p.project, err = findPython(s.files, s.dir, base, method == "python-uv")
	}
	return p, err
}

func (p *pythonBuild) trace(t *tracer) {
	t.folder(p.dir, pythonLitter(p.files, p.dir))
	if p.project != nil {
		p.project.trace(t)
		return
	}
	// A list that is empty today may include one that gains a line.
	manifest, _ := p.manifest()
	for _, name := range []string{manifest, p.first(p.dir, "requirements.txt")} {
		if name != "" {
			reader := newRequirementsReader(p.files, p.dir)
			_ = reader.file(name, false) // only the names of the files matter
			for _, read := range reader.read {
				t.file(read)
			}
		}
	}
}

func (p *pythonBuild) build(ctx context.Context, b *Builder) ([]archive.Source, error) {
	sources := []archive.Source{p.part(p.prefix("python"), pythonLitter(p.files, p.dir))}
	if p.project == nil {
		return sources, nil
	}
	installed, err := b.installPython(ctx, p.project, p.target, nil, p.Omit)
	return slices.Insert(sources, 0, built(installed.Dir, p.prefix("python"))), err
}

// pythonLitter is what Python's tools leave among the sources in dir. A virtual
// environment is known by its pyvenv.cfg, since a package may well be named env.
func pythonLitter(f files, dir string) litter {
	return func(name string, isDir bool) bool {
		if !isDir {
			return strings.HasSuffix(name, ".pyc") && f.exists(dir, strings.TrimSuffix(name, "c"))
		}
		switch path.Base(name) {
		case "__pycache__", ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".idea", ".vscode":
			return true
		}
		return f.exists(dir, name, "pyvenv.cfg")
	}
}

// pythonTarget is the interpreter and system that Lambda runs a function on.
type pythonTarget struct {
	minor int
	// machine is Linux's name for the architecture.
	machine string
	// glibc is the minor version of the newest manylinux that loads.
	glibc int
}

func newPythonTarget(runtime, architecture string) (pythonTarget, *diag.Error) {
	digits, _ := strings.CutPrefix(runtime, "python3.")
	minor, err := strconv.Atoi(digits)
	if err != nil || minor < 6 {
		return pythonTarget{}, diag.Input("unknown-runtime", "%q is not a Python runtime such as python3.13", runtime)
	}
	target := pythonTarget{minor: minor, machine: x86, glibc: 17}
	if architecture == arm {
		target.machine = "aarch64"
	}
	if minor >= 12 { // Amazon Linux 2023
		target.glibc = 34
	}
	return target, nil
}

func (t pythonTarget) version() string { return "3." + strconv.Itoa(t.minor) }

func (t pythonTarget) String() string { return "Python " + t.version() + " on Linux " + t.machine }

// platforms lists the wheel platforms that load, the best first.
func (t pythonTarget) platforms() []string {
	var tags []string
	for glibc := t.glibc; glibc >= 5; glibc-- {
		tags = append(tags, "manylinux_2_"+strconv.Itoa(glibc)+"_"+t.machine)
		if alias := map[int]string{17: "2014", 12: "2010", 5: "1"}[glibc]; alias != "" {
			tags = append(tags, "manylinux"+alias+"_"+t.machine)
		}
	}
	return tags
}

// loads reports whether a wheel with a tag such as cp312-abi3-any can be imported.
func (t pythonTarget) loads(tag string) bool {
	parts := strings.Split(tag, "-")
	if len(parts) != 3 {
		return false
	}
	anyOf := func(set string, allowed ...string) bool {
		return slices.ContainsFunc(strings.Split(set, "."), func(one string) bool { return slices.Contains(allowed, one) })
	}
	abi := "cp3" + strconv.Itoa(t.minor)
	return anyOf(parts[1], "none", "abi3", abi, abi+"m") && anyOf(parts[2], append(t.platforms(), "any")...)
}
