package imagebuild

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
	"github.com/firstgo-dev/firstgo/internal/artifact/image"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/proc"
	"github.com/firstgo-dev/firstgo/internal/report"
)

// Dockerfile is one build. Its paths are on disk.
type Dockerfile struct {
	// Context is the Dockerfile's folder if empty, and File is Context's Dockerfile if empty.
	Context, File string
	Args, Labels  map[string]string
	Target        string
	CacheFrom     []string
	// Platform is the builder's own if zero.
	Platform image.Platform
	// Extra holds further arguments for the build command.
	Extra []string
	// NoCache runs every step again.
	NoCache bool
}

func (d Dockerfile) withDefaults() Dockerfile {
	if d.Context == "" {
		d.Context = filepath.Dir(d.File)
	}
	if d.File == "" {
		d.File = filepath.Join(d.Context, "Dockerfile")
	}
	return d
}

// Check refuses a build that cannot start. It runs no program.
func (d Dockerfile) Check() error {
	d = d.withDefaults()
	if info, err := os.Stat(d.Context); err != nil || !info.IsDir() {
		return diag.Input("no-dockerfile", "the build context %s is not a folder", d.Context)
	}
	if info, err := os.Stat(d.File); err != nil || info.IsDir() {
		return diag.Input("no-dockerfile", "there is no Dockerfile at %s", d.File)
	}
	if flag, found := d.extraFlag("--push", "--output", "-o", "--iidfile", "--file", "-f", "--platform"); found {
		return diag.Input("bad-build-setting", "%s cannot be passed to the image's build, since firstgo decides that", flag).
			Then("remove it from the extra parameters")
	}
	return nil
}

func (d Dockerfile) extraFlag(flags ...string) (string, bool) {
	for _, arg := range d.Extra {
		if flag, _, _ := strings.Cut(arg, "="); slices.Contains(flags, flag) {
			return flag, true
		}
	}
	return "", false
}

// Dockerfile builds an image, and returns a source that is kept in the cache.
func (b *Builder) Dockerfile(ctx context.Context, d Dockerfile) (string, error) {
	// One name for each build, so that the builder keeps its layers and old images do not pile up.
	name := "firstgo-build:" + cache.Key(fmt.Sprint(d.withDefaults()))[:16]
	unlock, err := b.area.Lock(ctx, name)
	if err != nil {
		return "", err
	}
	defer unlock()
	t, err := b.build(ctx, d, name)
	if err != nil {
		return "", err
	}
	source, err := b.export(ctx, t, name)
	b.images.Label(source, "the image of "+report.Path(d.withDefaults().File))
	return source, err
}

// Named builds an image under a name on this machine, as `sam build` does, and returns its source.
func (b *Builder) Named(ctx context.Context, d Dockerfile, name string) (string, error) {
	if _, err := image.ParseReference(name); err != nil {
		return "", err
	}
	t, err := b.build(ctx, d, name)
	if err != nil {
		return "", err
	}
	return b.local(ctx, t, name)
}

// Local returns the source of an image that has this name on this machine. It
// looks where Named would have put it, which need not be a daemon.
func (b *Builder) Local(ctx context.Context, name string) (string, error) {
	if _, err := image.ParseReference(name); err != nil {
		return "", err
	}
	// With DOCKER_HOST set, or no other tool, the daemon is the place and nothing need be run.
	_, hasOther := proc.Find(podman, buildah)
	if (!hasOther || os.Getenv("DOCKER_HOST") != "") && os.Getenv(toolVariable) == "" {
		if source, err := b.inDaemon(ctx, name); diag.CodeOf(err) != "no-daemon" {
			return source, err
		}
	}
	t, err := findTool(ctx)
	if diag.CodeOf(err) == "no-image-builder" {
		return b.inDaemon(ctx, name)
	} else if err != nil {
		return "", err
	}
	return b.local(ctx, t, name)
}

func (b *Builder) local(ctx context.Context, t tool, name string) (string, error) {
	if t.name == docker {
		// The docker command also reaches daemons that firstgo cannot, over SSH or a named pipe.
		if source, err := b.inDaemon(ctx, name); diag.CodeOf(err) != "no-daemon" {
			return source, err
		}
		return b.export(ctx, t, name)
	}
	source, err := b.export(ctx, t, name)
	if errors.Is(err, image.ErrNotFound) {
		if source, err := b.inDaemon(ctx, name); err == nil {
			return source, nil
		}
	}
	return source, err
}

func (b *Builder) inDaemon(ctx context.Context, name string) (string, error) {
	img, err := b.images.Open(ctx, image.Daemon+name)
	if err != nil {
		return "", err
	}
	return img.Source, nil
}

func (b *Builder) build(ctx context.Context, d Dockerfile, name string) (tool, error) {
	if err := d.Check(); err != nil {
		return tool{}, err
	}
	d = d.withDefaults()
	d.maskSecrets(ctx)
	t, err := findTool(ctx)
	if err != nil {
		return t, err
	}
	scratch, err := b.area.TempDir()
	if err != nil {
		return t, err
	}
	// Attestations would make an index, which Lambda refuses.
	command := proc.Command{Args: t.buildArgs(d, name), Env: []string{"BUILDX_NO_DEFAULT_ATTESTATIONS=1"}, Title: "building " + d.File}
	if b.images.Sandboxed() {
		if flag, found := d.extraFlag("--cache-to"); found {
			return t, diag.Input("sandbox-registry", "%s may write to a real registry, and --sandbox writes to none", flag)
		}
		signedOut, err := withoutCredentials(scratch)
		if err != nil {
			return t, err
		}
		command.Env = append(command.Env, signedOut...)
	}
	report.Info(ctx, "building %s with %s", report.Path(d.File), t.name)
	err = proc.Run(ctx, command)
	if exit := proc.Exit(err); exit != nil && ctx.Err() == nil {
		return t, diag.New("image-build-failed", "%s could not build %s", t.name, d.File).With(exit.LastLines(20)...).Because(err).
			Then("fix the step that failed; to repeat the build: %s", exit.Command)
	}
	return t, err
}

// maskSecrets keeps tokens that are passed as build arguments out of the command line and the log that a failure shows.
func (d Dockerfile) maskSecrets(ctx context.Context) {
	for name, value := range d.Args {
		if report.LooksSecret(name) {
			report.Secrets(ctx).Add(value)
		} else if address, err := url.Parse(value); err == nil && address.User != nil {
			password, _ := address.User.Password()
			report.Secrets(ctx).Add(password)
			report.Secrets(ctx).Add(address.User.String())
		}
	}
}

// needsDockerFormat reports whether the file has an instruction that podman and buildah drop from an OCI image.
func (d Dockerfile) needsDockerFormat() bool {
	text, _ := os.ReadFile(d.File) // the build reports an unreadable file
	return regexp.MustCompile(`(?im)^\s*(SHELL|HEALTHCHECK|ONBUILD)\s`).Match(text)
}

func (t tool) buildArgs(d Dockerfile, name string) []string {
	args := []string{t.name, "build"}
	switch {
	case t.buildx:
		args = []string{docker, "buildx", "build", "--load", "--progress=plain"}
	case t.name != docker:
		// With a fixed time the same files give the same image, except in Docker's format, which holds random ids.
		args = append(args, "--layers", "--timestamp=0")
		if d.needsDockerFormat() {
			args = append(args, "--format=docker")
		}
	}
	args = append(args, "--file="+d.File, "--tag="+name)
	if d.Platform != (image.Platform{}) {
		args = append(args, "--platform="+d.Platform.String())
	}
	if d.Target != "" {
		args = append(args, "--target="+d.Target)
	}
	if d.NoCache {
		args = append(args, "--no-cache")
	}
	for _, key := range slices.Sorted(maps.Keys(d.Args)) {
		args = append(args, "--build-arg="+key+"="+d.Args[key])
	}
	for _, key := range slices.Sorted(maps.Keys(d.Labels)) {
		args = append(args, "--label="+key+"="+d.Labels[key])
	}
	for _, from := range d.CacheFrom {
		if reference, err := image.ParseReference(from); err == nil && t.name != docker {
			from = reference.Repository() // they look layers up by content, and refuse a tag
		}
		args = append(args, "--cache-from="+from)
	}
	return append(append(args, d.Extra...), d.Context)
}

// export copies an image from the tool's store into the cache, unless it is there already.
func (b *Builder) export(ctx context.Context, t tool, name string) (string, error) {
	id, err := t.idOf(ctx, name)
	if err != nil {
		return "", err
	}
	entry := cache.Key(t.name, id) + ".tar"
	if path, found := b.area.Get(entry); found {
		b.images.Label(image.Archive+path, name)
		if _, err := b.images.Open(ctx, image.Archive+path); err == nil {
			return image.Archive + path, nil
		}
	}
	scratch, err := b.area.TempDir()
	if err != nil {
		return "", err
	}
	// Relative, since buildah would take a colon in the cache's path for the start of a tag.
	if err := proc.Run(ctx, proc.Command{Args: t.saveArgs(id, entry), Dir: scratch, Title: "saving " + name}); err != nil {
		return "", err
	}
	path, err := b.area.Commit(filepath.Join(scratch, entry), entry)
	b.images.Label(image.Archive+path, name)
	return image.Archive + path, err
}
