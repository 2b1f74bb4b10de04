package build

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/artifact/archive"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/proc"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// nodeTarget is what Lambda runs a Node.js function on.
type nodeTarget struct{ runtime, architecture string }

func (t nodeTarget) cpu() string { return map[string]string{x86: "x64", arm: "arm64"}[t.architecture] }

// npmPurpose decides which dependencies are installed.
type npmPurpose int

const (
	forPackage   npmPurpose = iota // production ones, to be shipped
	forBundle                      // production ones, to be read by esbuild
	forDevBundle                   // development ones too
)

// top is the nearest folder that holds all of the project's parts.
func (p *npmProject) top() string {
	return commonFolder(append([]string{p.root, p.dir}, p.locals...))
}

// commonFolder returns the deepest folder that is, or holds, each of names.
func commonFolder(names []string) string {
	for dir := range upward(names[0]) {
		if !slices.ContainsFunc(names, func(name string) bool { _, inside := within(dir, name); return !inside }) {
			return dir
		}
	}
	return "."
}

// The folders of an npm installation.
const (
	shippedModules = "modules" // holds the project's node_modules
	hoistedModules = "hoisted" // for a bundle, holds that of the project's workspace
	scriptedFiles  = "package" // the package's own files, once its scripts have run
)

// npmTree is a copy of the files that npm reads, laid out as they are in FS.
type npmTree struct {
	project *npmProject
	top     string
}

// folder is where a folder of FS lies in the tree.
func (t npmTree) folder(dir string) string {
	return filepath.Join(t.top, filepath.FromSlash(relative(t.project.top(), dir)))
}

func (b *Builder) installNPM(ctx context.Context, p *npmProject, target nodeTarget, purpose npmPurpose, omit []string) (Installed, error) {
	npm, err := b.version(ctx, "npm", "--version")
	if err != nil {
		return Installed{}, err
	}
	node, err := b.version(ctx, "node", "--version")
	if err != nil {
		return Installed{}, err
	}
	t := newTracer(p.files, omit)
	p.trace(t)
	key := recipe{kind: "npm", inputs: t, from: p.dir, volatile: p.runsScripts() || p.rootRunsScripts, settings: []string{
		npm, node, fmt.Sprint(target, purpose), environment("npm_config_", "NPM_CONFIG_"),
	}}
	key.manifests, key.essence = []string{p.manifest}, npmEssence
	if p.lock != "" {
		key.manifests = append(key.manifests, p.lock)
	}
	return b.cached(ctx, key, func(work, out string) (bool, error) {
		tree := npmTree{project: p, top: filepath.Join(work, "project")}
		if err := b.mirror(ctx, t, p.top(), tree.top); err != nil {
			return false, err
		}
		locked, err := tree.install(ctx, b, target, purpose)
		if err == nil {
			err = tree.tidy(ctx, target, node, purpose == forPackage)
		}
		if err != nil {
			return false, err
		}
		sources, err := tree.results(purpose)
		if err != nil {
			return false, err
		}
		// The copy turns npm's links to local packages into the packages.
		if err := b.copy(ctx, out, archive.Spec{Sources: sources, Quiet: true}); err != nil {
			return false, err
		}
		return locked, os.MkdirAll(filepath.Join(out, shippedModules), 0o777)
	})
}

// npmEssence is a package.json or a lock without what only describes the package,
// so that functions with the same dependencies share one installation.
func npmEssence(file string) string {
	data, _ := os.ReadFile(file)
	var fields map[string]any
	if json.Unmarshal(data, &fields) != nil {
		return string(data)
	}
	packages, _ := fields["packages"].(map[string]any)
	own, _ := packages[""].(map[string]any)
	for _, name := range []string{"name", "version", "description", "main", "author", "license", "keywords"} {
		delete(fields, name)
		delete(own, name)
	}
	data, _ = json.Marshal(fields)
	return string(data)
}

// results lays out what is kept of the tree. A package has one node_modules, so a
// workspace's hoisted packages are merged into it.
func (t npmTree) results(purpose npmPurpose) ([]archive.Source, error) {
	p := t.project
	var sources []archive.Source
	held := map[string]bool{}
	for _, dir := range slices.Compact([]string{p.dir, p.root}) {
		modules, place := filepath.Join(t.folder(dir), "node_modules"), shippedModules
		if purpose != forPackage && dir != p.dir {
			place = hoistedModules
		}
		names := moduleNames(modules)
		for _, name := range names {
			if held[place+name] {
				return nil, diag.Input("build-unsupported", "the workspace installs two versions of %s, which one node_modules cannot hold", name).
					At(p.OnDisk(p.manifest), 0).Then("use one version across the workspace, or set BuildMethod: esbuild")
			}
			held[place+name] = true
		}
		if len(names) > 0 {
			sources = append(sources, built(modules, place+"/node_modules"))
		}
	}
	if own := t.folder(p.dir); purpose == forPackage && p.runsScripts() {
		sources = append(sources, part(own, scriptedFiles, unpacked(files{unit.Tree{FS: os.DirFS(own), Root: own}}, ".")))
	}
	return sources, nil
}

// moduleNames lists the packages directly in a node_modules folder.
func moduleNames(modules string) []string {
	var names []string
	entries, _ := os.ReadDir(modules)
	for _, entry := range entries {
		if name := entry.Name(); name[0] == '@' {
			for _, scoped := range moduleNames(filepath.Join(modules, name)) {
				names = append(names, name+"/"+scoped)
			}
		} else if name[0] != '.' {
			names = append(names, name)
		}
	}
	return names
}

func (t npmTree) install(ctx context.Context, b *Builder, target nodeTarget, purpose npmPurpose) (locked bool, err error) {
	p := t.project
	if name := path.Base(p.manifest); name != "package.json" {
		if err := os.Rename(filepath.Join(t.folder(p.dir), name), filepath.Join(t.folder(p.dir), "package.json")); err != nil {
			return false, err
		}
	}
	npm := func(args ...string) error {
		args = append(append([]string{"npm"}, args...), "--no-audit", "--no-fund", "--no-update-notifier",
			"--os=linux", "--cpu="+target.cpu(), "--libc=glibc")
		if p.dir != p.root {
			args = append(args, "--workspace", "./"+relative(p.root, p.dir), fmt.Sprint("--include-workspace-root=", purpose != forPackage))
		}
		var mismatches []string // npm follows these with pages of usage
		note := func(line string) {
			if at := lockMismatch().FindStringIndex(line); at != nil {
				mismatches = append(mismatches, line[at[0]:])
			}
		}
		err := b.run(ctx, proc.Command{Args: args, Line: note, Dir: t.folder(p.root), Title: "installing " + p.OnDisk(p.manifest),
			// Install scripts that fetch a binary choose it by these.
			Env: []string{"npm_config_platform=linux", "npm_config_arch=" + target.cpu(), "npm_config_target_platform=linux", "npm_config_target_arch=" + target.cpu()},
		})
		if err != nil && len(mismatches) > 0 {
			return diag.Input("lock-stale", "the lock does not match package.json").At(p.OnDisk(p.lock), 0).
				With(mismatches[:min(len(mismatches), 10)]...).Then("run `npm install`, and commit the lock")
		}
		return err
	}
	if p.preparesOnlyGitHooks() && !p.runsScripts() {
		if err := npm("pkg", "delete", "scripts.prepare"); err != nil {
			return false, err
		}
	}
	// A package's own scripts mostly run tools that are development dependencies.
	scripted, dev := p.runsScripts(), "--omit=dev"
	if scripted || purpose == forDevBundle || purpose == forBundle && p.rootRunsScripts {
		dev = "--include=dev"
	}
	lockBefore := lockedVersions(p.OnDisk(p.lock))
	// npm would link to a folder, and then not install that folder's own dependencies.
	command, links := "ci", "--install-links=false"
	if p.linksOut {
		links = "--install-links"
	}
	if p.lock == "" || p.linksOut {
		command = "install"
	}
	if err := npm(command, dev, links, "--package-lock"); err != nil {
		return false, err
	}
	if scripted && purpose == forPackage {
		if p.hasScript("prepack") {
			err = npm("run", "prepack")
		}
		if err == nil {
			err = npm("prune", "--omit=dev", links, "--ignore-scripts")
		}
	}
	if other := p.first(p.root, "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb"); p.lock == "" && other != "" {
		report.Warn(ctx, "npm does not obey %s, so other versions may be installed; commit a package-lock.json, or use a makefile build", p.OnDisk(other))
	}
	for version := range lockedVersions(filepath.Join(t.folder(p.root), path.Base(cmp.Or(p.lock, "package-lock.json")))) {
		if !lockBefore[version] {
			return false, err
		}
	}
	return true, err
}

var lockMismatch = lazyRegexp(`Invalid: lock file's |Missing: .* from lock file`)

// lockedVersions returns each name@version that a lock takes from elsewhere than this disk.
func lockedVersions(file string) map[string]bool {
	var lock struct {
		Packages map[string]struct {
			Version, Resolved string
			Link              bool
		}
	}
	data, _ := os.ReadFile(file)
	_ = json.Unmarshal(data, &lock) // npm reports a damaged lock
	versions := map[string]bool{}
	for place, locked := range lock.Packages {
		if at := strings.LastIndex(place, "node_modules/"); at >= 0 && !locked.Link && !strings.HasPrefix(locked.Resolved, "file:") {
			versions[place[at:]+"@"+locked.Version] = true
		}
	}
	return versions
}
