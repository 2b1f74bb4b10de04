package build

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/artifact/archive"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/proc"
)

// pythonInstall is one installation of a project's dependencies.
type pythonInstall struct {
	*pythonProject
	b      *Builder
	target pythonTarget
	// python runs pip. It is "" when uv installs.
	python string
	work   string
	omit   []string
}

func (b *Builder) installPython(ctx context.Context, project *pythonProject, target pythonTarget, exportArgs, omit []string) (Installed, error) {
	install := pythonInstall{pythonProject: project, b: b, target: target, omit: omit}
	version, err := install.chooseInstaller(ctx)
	if err != nil {
		return Installed{}, err
	}
	t := newTracer(project.files, omit)
	project.trace(t)
	key := recipe{
		kind: "python", inputs: t, from: path.Dir(project.manifest),
		settings: []string{version, target.String(), string(project.tool), path.Base(project.manifest), strings.Join(exportArgs, "\x00"),
			environment("PIP_", "UV_", "POETRY_"), project.variables()},
	}
	return b.cached(ctx, key, func(work, out string) (bool, error) {
		install.work = work
		return install.run(ctx, out, exportArgs)
	})
}

// variables holds the values of the ${NAME}s in the requirements.
func (p *pythonProject) variables() string {
	text := strings.Join(p.requirements.options, "\n")
	for _, item := range p.requirements.items {
		text += "\n" + item.line
	}
	var values []string
	os.Expand(text, func(name string) string {
		values = append(values, os.Getenv(name))
		return ""
	})
	return strings.Join(values, "\x00")
}

// chooseInstaller takes uv if it is there and pip if not, and returns its version.
func (p *pythonInstall) chooseInstaller(ctx context.Context) (string, error) {
	_, hasUV := proc.Find("uv")
	if p.tool == UV && !hasUV {
		return "", diag.New("program-missing", "uv is not installed, and %s needs it", p.OnDisk(p.lock)).
			Then("install uv, or commit the output of `uv export --no-dev --no-emit-project` as requirements.txt")
	}
	// uv reads none of pip's settings, so it would ask the public index for a private package.
	if hasUV && (p.tool == UV || !pipHasOwnIndex() || uvHasOwnIndex()) {
		return p.b.version(ctx, "uv", "--version")
	}
	for _, python := range []string{"python" + p.target.version(), "python3", "python"} {
		if _, found := proc.Find(python); !found {
			continue
		}
		version, err := p.b.version(ctx, python, "-I", "-c", "import site; site.addsitedir(site.getusersitepackages()); import pip; print('pip', pip.__version__)")
		if err == nil || ctx.Err() != nil {
			p.python = python
			return version, err
		}
	}
	if hasUV {
		return "", diag.New("program-missing", "pip is set up with its own package index, but is not installed").
			Then("install pip, or give uv that index in UV_DEFAULT_INDEX")
	}
	return "", diag.New("program-missing", "neither uv nor pip is installed, and %s lists dependencies", p.OnDisk(p.manifest)).
		Then("install uv, or Python with pip")
}

func uvHasOwnIndex() bool {
	return environment("UV_INDEX=", "UV_INDEX_URL=", "UV_DEFAULT_INDEX=", "UV_EXTRA_INDEX_URL=", "UV_FIND_LINKS=") != ""
}

var pipIndexSetting = lazyRegexp(`(?m)^\s*((extra[-_])?index[-_]url|no[-_]index|find[-_]links)\s*[=:]`)

func pipHasOwnIndex() bool {
	if environment("PIP_INDEX_URL=", "PIP_EXTRA_INDEX_URL=", "PIP_NO_INDEX=", "PIP_FIND_LINKS=") != "" {
		return true
	}
	chosen := os.Getenv("PIP_CONFIG_FILE")
	if chosen == os.DevNull {
		return false
	}
	home, _ := os.UserHomeDir()
	config, _ := os.UserConfigDir()
	places := []string{chosen}
	for _, dir := range []string{config + "/pip", home + "/.config/pip", home + "/.pip", home + "/pip", os.Getenv("VIRTUAL_ENV"),
		"/etc", "/etc/xdg/pip", "/Library/Application Support/pip", os.Getenv("ProgramData") + "/pip"} {
		places = append(places, filepath.Join(dir, "pip.conf"), filepath.Join(dir, "pip.ini"))
	}
	return slices.ContainsFunc(places, func(file string) bool {
		text, _ := os.ReadFile(file)
		return pipIndexSetting().Match(text)
	})
}

// run installs into out, and reports whether every package's version was fixed.
func (p *pythonInstall) run(ctx context.Context, out string, exportArgs []string) (locked bool, err error) {
	list, extra := p.requirements, []string(nil)
	if p.tool != Pip {
		if list, extra, err = p.export(ctx, exportArgs); err != nil || len(list.items) == 0 {
			return true, err
		}
	}
	pinned := maps.Clone(list.pinned)
	lines := slices.Clone(list.options)
	// pip wants a hash of every package or of none, and what it builds has none.
	unhashable := p.tool != Pip && p.python != "" &&
		slices.ContainsFunc(list.items, func(item requirement) bool { return item.fromSource || p.isDir(item.local) && item.local != "" })
	for i, item := range list.items {
		line := item.line
		if item.local != "" {
			wheel, err := p.localWheel(ctx, item.local, filepath.Join(p.work, fmt.Sprint("local-", i)))
			if err != nil {
				return false, err
			}
			name := distributionOf(filepath.ToSlash(wheel))
			pinned[name] = true
			if line = name + item.extras + " @ " + fileURL(wheel); item.marker != "" {
				line += " ; " + item.marker
			}
			if strings.HasSuffix(item.local, ".whl") {
				line += strings.Join(pipHashes().FindAllString(item.line, -1), "")
			}
		} else if item.fromSource && item.name != "" && p.python == "" {
			extra = append(extra, "--no-binary", item.name)
		}
		if unhashable {
			line = pipHashes().ReplaceAllString(line, "")
		}
		lines = append(lines, line)
	}
	file := filepath.Join(p.work, "requirements.txt")
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		return false, err
	}
	args, err := p.installer()
	if err != nil {
		return false, err
	}
	err = p.b.run(ctx, proc.Command{
		Args: slices.Concat(args, extra, []string{"--target", out, "-r", file}), Dir: p.OnDisk(path.Dir(p.manifest)),
		Env: pythonEnv, Title: "installing " + p.OnDisk(p.manifest),
	})
	if err != nil {
		return false, p.explain(err)
	}
	names, err := tidyPython(out, p.target)
	unpinned := slices.ContainsFunc(names, func(name string) bool { return !pinned[name] })
	return p.tool != Pip || !unpinned && !list.remote, err
}

// pythonEnv keeps tools from prompting, writing beside sources or stamping the time.
var pythonEnv = []string{
	"PYTHONDONTWRITEBYTECODE=1", "SOURCE_DATE_EPOCH=315532800", "GIT_TERMINAL_PROMPT=0",
	"PIP_NO_INPUT=1", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_REQUIRE_VIRTUALENV=0", "PIP_USER=0", "PIP_ROOT_USER_ACTION=ignore",
	"UV_COMPILE_BYTECODE=0", "POETRY_VIRTUALENVS_CREATE=false",
}

// pipForLambda runs pip with the markers of Lambda's system. pip itself tests
// markers against the host, whatever --platform and --python-version say, and so
// would leave out a package that only Linux, or only an older Python, needs.
const pipForLambda = `import runpy, sys
from pip._vendor.packaging import markers

version, machine = sys.argv.pop(1), sys.argv.pop(1)
target = dict(
    markers.default_environment(),
    implementation_name="cpython", implementation_version=version + ".0",
    os_name="posix", sys_platform="linux", platform_system="Linux", platform_machine=machine,
    platform_python_implementation="CPython", platform_release="", platform_version="",
    python_version=version, python_full_version=version + ".0",
)
markers.default_environment = lambda: dict(target)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
`

func (p *pythonInstall) installer() ([]string, error) {
	version := p.target.version()
	if p.python == "" {
		return []string{"uv", "pip", "install", "--link-mode", "copy", "--only-binary", ":all:", "--python-version", version,
			"--python-platform", fmt.Sprintf("%s-manylinux_2_%d", p.target.machine, p.target.glibc)}, nil
	}
	script := filepath.Join(p.work, "pip_for_lambda.py")
	args := []string{p.python, script, version, p.target.machine,
		"install", "--no-compile", "--only-binary", ":all:", "--implementation", "cp", "--python-version", version}
	for _, platform := range p.target.platforms() {
		args = append(args, "--platform", platform)
	}
	return args, os.WriteFile(script, []byte(pipForLambda), 0o666)
}

// export has uv or Poetry list what its lock holds. Both refuse a lock that is
// behind pyproject.toml. extra holds the installer's flags for that list.
func (p *pythonInstall) export(ctx context.Context, exportArgs []string) (list requirements, extra []string, err error) {
	file := filepath.Join(p.work, "exported.txt")
	args, extra := []string{"poetry", "export", "--no-interaction", "--with-credentials", "--format", "requirements.txt", "--output", file}, []string{"--no-deps"}
	if p.tool == UV {
		args = []string{"uv", "export", "--quiet", "--locked", "--no-default-groups", "--no-emit-project", "--format", "requirements-txt", "--output-file", file}
		indexes, err := p.lockedIndexes()
		if err != nil {
			return list, nil, err
		}
		extra = append(extra, indexes...)
	}
	err = p.b.run(ctx, proc.Command{Args: append(args, exportArgs...), Dir: p.OnDisk(path.Dir(p.manifest)), Env: pythonEnv, Title: "reading " + p.OnDisk(p.lock)})
	if exit := proc.Exit(err); exit != nil && strings.Contains(strings.Join(exit.Tail, " "), "does not exist") && p.tool == Poetry {
		err = diag.From(err).Then("if Poetry lacks the export command, run `poetry self add poetry-plugin-export`; to repeat it: %s", exit.Command)
	}
	if err != nil {
		return list, nil, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return list, nil, err
	}
	reader := newRequirementsReader(p.files, path.Dir(p.lock))
	err = reader.lines(p.lock, strings.ReplaceAll(string(text), "\r\n", "\n"), false)
	return reader.requirements, extra, err
}

// lockedIndexes points uv at the places that the lock took its packages from,
// which an export forgets. The exported hashes tell their files apart.
func (p *pythonInstall) lockedIndexes() ([]string, error) {
	var lock struct {
		Package []struct{ Source struct{ Registry string } }
	}
	err := readTOML(p.files, p.lock, &lock)
	args := []string{"--index-strategy", "unsafe-first-match"}
	for _, locked := range lock.Package {
		flag, place := "--index", locked.Source.Registry
		if place == "" {
			continue
		}
		if written, isLocal := localPath(place); isLocal {
			name, _ := p.Resolve(path.Dir(p.lock), written)
			if place = fileURL(p.OnDisk(name)); len(p.namesIn(name, ".whl")) > 0 {
				flag = "--find-links"
			}
		}
		if !slices.Contains(args, place) {
			args = append(args, flag, place)
		}
	}
	return args, err
}

// localWheel returns a wheel of a local package. It is built from a copy, since
// build backends write among the sources, and reuse what they left there before.
func (p *pythonInstall) localWheel(ctx context.Context, local, work string) (string, error) {
	source, wheels := p.OnDisk(local), filepath.Join(work, "wheel")
	if strings.HasSuffix(local, ".whl") {
		return source, nil
	}
	if p.isDir(local) {
		isLitter := pythonLitter(p.files, local)
		copied := part(source, "", func(name string, isDir bool) bool {
			return isLitter(name, isDir) || isDir && (hasPrefix(name, "build/lib", "build/bdist.", "build/temp.") || strings.HasSuffix(name, ".egg-info"))
		})
		source = filepath.Join(work, "source")
		if err := p.b.copy(ctx, source, archive.Spec{Sources: []archive.Source{copied}, Omit: p.omit, Quiet: true}); err != nil {
			return "", err
		}
	}
	args := []string{"uv", "build", "--wheel", "--no-sources", "--out-dir", wheels, source}
	if p.python != "" {
		args = []string{p.python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", wheels, source}
	}
	if err := p.b.run(ctx, proc.Command{Args: args, Dir: p.work, Env: pythonEnv, Title: "building " + p.OnDisk(local)}); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(wheels)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".whl") {
			return filepath.Join(wheels, entry.Name()), nil
		}
	}
	return "", diag.New("build-empty", "building %s made no wheel", p.OnDisk(local)).Because(err)
}

var noWheel = lazyRegexp(`No matching distribution found for ([\w.-]+)` +
	`|([\w.-]+)(?:[=<>!~]\S*)? ha(?:s|ve) no (?:usable wheels|wheels with a matching)` +
	"|attempted to build `([\\w.-]+)" +
	"|[Dd]istribution `([\\w.-]+)\\S* [^`]*` can't be installed")

// explain names the package that has no wheel, if that is why the installer failed.
func (p *pythonInstall) explain(err error) error {
	exit := proc.Exit(err)
	if exit == nil {
		return err
	}
	said := strings.Join(strings.Fields(strings.Join(exit.Tail, " ")), " ")
	match := noWheel().FindStringSubmatch(said)
	if match == nil || strings.Contains(said, "Retrying (Retry") { // pip ends the same way when the index is out of reach
		return err
	}
	return diag.New("no-wheel", "found no wheel of %s for %s", strings.Join(match[1:], ""), p.target).Because(exit).
		At(p.OnDisk(p.manifest), 0).With(diag.From(err).Evidence...).With("to repeat it: " + exit.Command).
		Then("check its name and choose a version that has such a wheel; or make one with `pip wheel` and list its folder under --find-links")
}
