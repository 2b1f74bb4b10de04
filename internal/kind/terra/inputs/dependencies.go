package inputs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// noteDependencies adds the folders of the dependency and dependencies blocks to the trace.
func (c *config) noteDependencies() {
	// A block of the same name in a stronger layer overrides the weaker one's attributes.
	type named struct {
		path, enabled cty.Value
		place         string
		mocked        bool
	}
	var labels []string
	blocks := map[string]*named{}
	for _, layer := range c.layers() {
		for b := range layer.file.each("dependency") {
			d := blocks[b.label()]
			if d == nil {
				d = &named{path: cty.DynamicVal, place: b.place}
				blocks[b.label()], labels = d, append(labels, b.label())
			}
			if written := b.attribute("config_path"); written != nil {
				d.path, d.place = layer.value(written), written.place
			}
			d.enabled = layer.value(b.attribute("enabled"))
			d.mocked = d.mocked || b.attribute("mock_outputs") != nil
		}
		for b := range layer.file.each("dependencies") {
			if paths := layer.value(b.attribute("paths")); enumerable(paths) {
				for _, item := range paths.Elements() {
					c.dependOn(item, b.place, false)
				}
			} else if !paths.IsNull() {
				c.dependOn(cty.DynamicVal, b.place, false)
			}
		}
	}
	for _, label := range labels {
		if d := blocks[label]; !is(d.enabled, cty.False) {
			c.dependOn(d.path, d.place, d.mocked)
		}
	}
}

func (c *config) dependOn(written cty.Value, place string, mocked bool) {
	text, known := asText(written)
	if !known {
		c.trace.lose(place + ": the folder of the dependency is only known at run time")
		return
	}
	if dir, inside := c.files.resolve(c.dir, text); inside {
		if strings.HasPrefix(path.Base(dir), "terragrunt.") && c.files.isFile(dir) {
			dir = path.Dir(dir)
		}
		c.trace.dependencies = append(c.trace.dependencies, Dependency{dir, mocked})
	}
}

// borrowsDependencies reports whether the configuration may take outputs through
// a file that it reads. Few do, and the others need not read those files to be ordered.
func (c *config) borrowsDependencies() bool {
	return slices.ContainsFunc(c.layers(), func(layer *config) bool {
		return strings.Contains(layer.file.text, ".dependency") || strings.Contains(layer.file.text, ".inputs")
	})
}

// unitsAmong returns the units that the folders of dependencies stand for, each once, sorted.
func (t *Tree) unitsAmong(dependencies []Dependency) (found []Dependency) {
	for _, d := range dependencies {
		for _, dir := range t.unitsAt(t.files.followed(d.Dir)) {
			if at := slices.IndexFunc(found, func(other Dependency) bool { return other.Dir == dir }); at >= 0 {
				found[at].Mocked = found[at].Mocked || d.Mocked
			} else {
				found = append(found, Dependency{dir, d.Mocked})
			}
		}
	}
	slices.SortFunc(found, func(a, b Dependency) int { return cmp.Compare(a.Dir, b.Dir) })
	return found
}

// unitsAt returns what a dependency on dir means: every unit of the stack there, or else dir.
func (t *Tree) unitsAt(dir string) (dirs []string) {
	if t.files.isFile(childOf(dir, stackName)) && !t.holdsConfig(dir) {
		stack := dir
		if nested := t.generatedAt(dir); nested != nil {
			stack = nested.stack
		}
		for _, u := range t.generate(stack) {
			if _, below := relative(dir, u.dir); below {
				dirs = append(dirs, u.dir)
			}
		}
		return dirs
	}
	return []string{dir}
}

func (t *Tree) holdsConfig(dir string) bool {
	return t.files.isFile(path.Join(dir, configName)) || t.files.isFile(path.Join(dir, jsonConfigName))
}
