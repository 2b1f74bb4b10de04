package stack

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/document"
	"github.com/firstgo-dev/firstgo/internal/kind/stack/samconfig"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// stackProject is a folder that holds a stack, as a unit's definition sees it.
type stackProject struct {
	tools func(context.Context) *Tools
	tree  unit.Tree
	// dir and template are paths in tree. template is empty unless it was declared.
	dir, template string
	declaration   *unit.Declaration
	configured    bool
}

func (p *stackProject) definition() unit.Definition {
	source := p.dir
	if p.template != "" && !slices.Contains(templateNames, path.Base(p.template)) {
		source = p.template
	}
	return unit.Definition{Dir: p.dir, Source: source, Inputs: p.inputs, Open: func(ctx context.Context, upstream unit.Upstream) (unit.Unit, error) {
		s, err := p.open(document.ReadFile, upstream, "")
		if err != nil {
			return nil, err
		}
		s.tools = p.tools(ctx)
		s.aws = s.tools.AWS.WithDefaults(s.settings.Region, s.settings.Profile)
		return s, nil
	}}
}

// onDisk is a path from the current folder if it lies below that, since it shows in messages.
func (p *stackProject) onDisk(name string) string {
	whole := p.tree.OnDisk(name)
	if near := relative(".", whole); fs.ValidPath(near) {
		return filepath.FromSlash(near)
	}
	return whole
}

// inTree is the inverse of onDisk. The result is no valid path if it lies outside the tree.
func (p *stackProject) inTree(onDisk string) string {
	absolute, _ := filepath.Abs(onDisk)
	name, _ := p.tree.Resolve(".", absolute)
	return name
}

func (p *stackProject) read(onDisk string) ([]byte, error) {
	return document.ReadFS(p.tree.FS, p.inTree(onDisk))
}

// open works out the stack's settings. env, if set, is the samconfig environment to use whatever was chosen.
func (p *stackProject) open(read samconfig.Reader, upstream unit.Upstream, env string) (*Stack, error) {
	var d Declared
	query := samconfig.Query{Command: "deploy", Dir: p.onDisk(p.dir), Read: read}
	if p.declaration != nil {
		err := p.declaration.Decode(&d, upstream)
		if err == nil {
			query.Given, err = d.given(p.tree, p.declaration.File, p.declaration.Line)
		}
		if err != nil {
			return nil, err
		}
	}
	// The first reading is only to learn which environments there are.
	probe, _ := samconfig.Resolve(query)
	env = cmp.Or(env, d.ConfigEnv)
	// Only a declared unit may fall back on the default: for a discovered one, --env prod would deploy the wrong stack.
	if env == "" && probe.Config.Path != "" && (p.declaration == nil || slices.Contains(probe.Config.Envs(), p.tree.Env)) {
		env = p.tree.Env
	}
	query.Given = append(query.Given, samconfig.Flag("config-env", []string{env}))
	settings, err := samconfig.Resolve(query)
	if err != nil {
		return nil, err
	}
	s := &Stack{settings: settings, dir: query.Dir, mode: building}
	s.settings.NoExecute = false

	query.Command = "build"
	query.Given = slices.DeleteFunc(query.Given, func(given samconfig.Setting) bool { return given.Key != "config_file" && given.Key != "--config-env" })
	build, err := samconfig.Resolve(query)
	s.settings.Build, s.unbuildable = build.Build, err
	// A deploy section often names the output of an earlier step, which firstgo does itself.
	if s.settings.Template == "" || build.Template != "" || strings.Contains(s.settings.Template, ".aws-sam") {
		s.settings.Template = build.Template
	}
	if p.template != "" {
		s.settings.Template = p.onDisk(p.template)
	}
	if s.settings.Stack == "" {
		s.settings.Stack, s.folder = p.folderName(), p.folderTag()
	}
	return s, nil
}

var notInStackName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// folderName depends on the folder alone, so that it is the same wherever firstgo is run from.
func (p *stackProject) folderName() string {
	name := filepath.Base(p.tree.OnDisk(p.dir))
	if p.declaration != nil {
		name = p.declaration.Name
	}
	name = strings.Trim(notInStackName.ReplaceAllString(name+"-"+p.tree.Env, "-"), "-")
	if !stackName.MatchString(name) {
		name = strings.TrimSuffix("stack-"+name, "-")
	}
	return name
}

// folderTag tells apart two folders of one name in a repository.
func (p *stackProject) folderTag() string {
	if _, err := fs.Stat(p.tree.FS, ".git"); err != nil || p.dir == "." {
		return p.folderName()
	}
	return notInStackName.ReplaceAllString(p.dir, "-")
}
