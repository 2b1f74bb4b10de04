package test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firstgo-dev/firstgo/test/harness"
)

// gitIn runs git in dir, with none of the user's settings.
func gitIn(t testing.TB, dir string, args ...string) {
	t.Helper()
	command := exec.Command(harness.Need(t, "git"), append([]string{"-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "gc.auto=0"}, args...)...)
	command.Dir, command.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, output)
	}
}

func commitEverything(t testing.TB, dir string) {
	t.Helper()
	gitIn(t, dir, "add", "--all")
	gitIn(t, dir, "commit", "--quiet", "--allow-empty", "--message", "change")
}

// hclTree is a random Terragrunt repository, with a model, written apart from
// the evaluator, of which files decide each unit's plan.
type hclTree struct {
	random *rand.Rand
	files  map[string]string
	// links holds the real file of each path that is a symbolic link.
	links map[string]string
	// possible holds the paths that a change may create, and needed those that it may not delete.
	possible, needed map[string]bool
	units            map[string][]hclRead
}

// hclRead returns the files that one construct reads for the unit in dir, as the tree is now.
type hclRead func(dir string) []string

func (r *hclTree) pick(choices ...string) string { return choices[r.random.IntN(len(choices))] }

// maybe makes a path one that may come and go.
func (r *hclTree) maybe(name string) {
	if r.possible[name] = true; r.random.IntN(3) == 0 {
		r.files[name] = r.revision(name)
	}
}

func (r *hclTree) must(name, content string) {
	if r.needed[name] {
		return
	}
	r.possible[name], r.needed[name], r.files[name] = true, true, content
	if r.random.IntN(6) == 0 {
		r.links[name] = fmt.Sprintf("linked/%d", len(r.links))
	}
}

// revision is a change to a file that keeps its meaning to the model: a comment, or for pick.yaml another choice.
func (r *hclTree) revision(name string) string {
	if path.Base(name) == "pick.yaml" {
		return fmt.Sprintf("%s # %d\n", r.pick("red", "green"), r.random.Uint32())
	}
	return r.files[name] + fmt.Sprintf("# %d\n", r.random.Uint32())
}

func (r *hclTree) nearest(dir, name string) string {
	for ; ; dir = path.Dir(dir) {
		if _, exists := r.files[path.Join(dir, name)]; exists || dir == "." {
			return path.Join(dir, name)
		}
	}
}

func (r *hclTree) matching(dir, suffix string, deep bool) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		if below, under := strings.CutPrefix(name, dir+"/"); under && strings.HasSuffix(name, suffix) && (deep || !strings.Contains(below, "/")) {
			names = append(names, name)
		}
	}
	return names
}

// construct returns a random expression for a file in the folder from, which the units in dirs evaluate.
func (r *hclTree) construct(from string, dirs []string) (string, hclRead) {
	above := func(name string) {
		r.must(name, r.revision(name))
		for _, dir := range dirs {
			for dir = path.Dir(dir); dir != "."; dir = path.Dir(dir) {
				r.maybe(path.Join(dir, name))
			}
		}
	}
	id := r.pick("a", "b")
	switch r.random.IntN(7) {
	case 0:
		r.must(path.Join(from, id+".txt"), "text")
		return fmt.Sprintf(`%s("%s.txt")`, r.pick("file", "filemd5"), id), func(string) []string { return []string{path.Join(from, id+".txt")} }
	case 1:
		above(id + ".hcl")
		return fmt.Sprintf(`read_terragrunt_config(find_in_parent_folders("%s.hcl"))`, id),
			func(dir string) []string { return []string{r.nearest(path.Dir(dir), id+".hcl")} }
	case 2:
		for _, dir := range dirs {
			r.maybe(path.Join(dir, "../optional.hcl"))
		}
		return `read_terragrunt_config("../optional.hcl", {})`, func(dir string) []string { return []string{path.Join(dir, "../optional.hcl")} }
	case 3:
		for _, name := range []string{"x.json", "y.json", "deep/z.json", "notes.md"} {
			r.maybe("set-" + id + "/" + name)
		}
		pattern := r.pick("*.json", "**/*.json")
		return fmt.Sprintf(`[for f in fileset("${get_repo_root()}/set-%[1]s", %[2]q) : file("${get_repo_root()}/set-%[1]s/${f}")]`, id, pattern),
			func(string) []string { return r.matching("set-"+id, ".json", pattern != "*.json") }
	case 4:
		above("pick.yaml")
		r.must("colours/red", "red")
		r.must("colours/green", "green")
		return `file("${get_repo_root()}/colours/${yamldecode(file(find_in_parent_folders("pick.yaml")))}")`, func(dir string) []string {
			choice := r.nearest(path.Dir(dir), "pick.yaml")
			return []string{choice, "colours/" + strings.Fields(r.files[choice])[0]}
		}
	case 5:
		r.must(path.Join(from, "outer.tpl"), `${file(inner)}`)
		for _, dir := range dirs {
			r.must(path.Join(dir, "inner.txt"), "text")
		}
		return `templatefile("outer.tpl", { inner = "${get_terragrunt_dir()}/inner.txt" })`,
			func(dir string) []string { return []string{path.Join(from, "outer.tpl"), path.Join(dir, "inner.txt")} }
	}
	r.maybe(path.Join(from, "try.txt"))
	return `try(file("try.txt"), "")`, func(string) []string { return []string{path.Join(from, "try.txt")} }
}

// config writes a file with random constructs, and adds their reads to the units in dirs.
func (r *hclTree) config(name, head string, dirs []string, reads ...hclRead) {
	text := head + "locals {\n"
	for i := range r.random.IntN(3) {
		expression, read := r.construct(path.Dir(name), dirs)
		text, reads = text+fmt.Sprintf("  v%d = %s\n", i, expression), append(reads, read)
	}
	r.must(name, text+"}\n")
	for _, dir := range dirs {
		r.units[dir] = append(append(r.units[dir], reads...), func(string) []string { return []string{name} })
	}
}

func newHCLTree(seed uint64) *hclTree {
	r := &hclTree{
		random: rand.New(rand.NewPCG(seed, 0)), files: map[string]string{}, links: map[string]string{},
		possible: map[string]bool{}, needed: map[string]bool{}, units: map[string][]hclRead{},
	}
	r.must("modules/label/main.tf", "")
	var all []string
	for _, component := range []string{"vpc", "app", "dé jà"} {
		var dirs []string
		for _, place := range []string{"dev/east", "dev/west", "-prod/east"} {
			if dir := place + "/" + component; r.random.IntN(4) > 0 {
				dirs = append(dirs, dir)
				for _, name := range []string{"policy.json", "README.md", "x.auto.tfvars", "extra.tf", "../.terraform-version"} {
					r.maybe(path.Join(dir, name))
				}
			}
		}
		module, callsLabel := "modules/"+component, r.random.IntN(2) == 0
		r.must(module+"/policy.json", "{}")
		r.must(module+"/main.tf", `output "policy" { value = file("${path.module}/policy.json") }`+"\n"+
			map[bool]string{true: `module "label" { source = "../label" }` + "\n"}[callsLabel])
		r.maybe(module + "/more.tf")
		r.maybe(module + "/README.md")
		r.config("_env/"+component+".hcl", fmt.Sprintf("terraform { source = \"${get_repo_root()}/modules//%s\" }\n", component), dirs, func(dir string) []string {
			names := slices.Concat(r.matching(module, ".tf", false), r.matching(dir, ".tf", false), r.matching(dir, ".tfvars", false))
			if callsLabel {
				names = append(names, "modules/label/main.tf")
			}
			if _, own := r.files[dir+"/policy.json"]; own {
				return append(names, dir+"/policy.json", r.nearest(dir, ".terraform-version"))
			}
			return append(names, module+"/policy.json", r.nearest(dir, ".terraform-version"))
		})
		for _, dir := range dirs {
			r.config(dir+"/terragrunt.hcl", "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"+
				"include \"env\" { path = \"../../../_env/"+component+".hcl\" }\n", []string{dir})
		}
		all = append(all, dirs...)
	}
	r.maybe(".terraform-version")
	r.config("root.hcl", "", all)
	return r
}

// plans returns, for each unit, the name and content of everything that it reads.
func (r *hclTree) plans() map[string]string {
	plans := map[string]string{}
	for dir, reads := range r.units {
		for _, read := range reads {
			for _, name := range read(dir) {
				if content, exists := r.files[name]; exists {
					plans[dir] += name + "\x00" + content + "\x00"
				}
			}
		}
	}
	return plans
}

func (r *hclTree) change(t *testing.T, root string) (changed []string) {
	names := slices.Sorted(maps.Keys(r.possible))
	for range 1 + r.random.IntN(3) {
		name := r.pick(names...)
		if slices.Contains(changed, name) {
			continue
		}
		if _, exists := r.files[name]; exists && !r.needed[name] && r.random.IntN(2) == 0 {
			delete(r.files, name)
			if err := os.Remove(filepath.Join(root, name)); err != nil {
				t.Fatal(err)
			}
		} else {
			r.files[name] = r.revision(name)
			harness.WriteFiles(t, root, map[string]string{name: r.files[name]})
		}
		changed = append(changed, name)
	}
	return changed
}

func (r *hclTree) write(t *testing.T, root string) {
	harness.WriteFiles(t, root, r.files)
	for name, real := range r.links {
		harness.WriteFiles(t, root, map[string]string{real: r.files[name]})
		_ = os.Remove(filepath.Join(root, name))
		if err := os.Symlink(strings.Repeat("../", strings.Count(name, "/"))+real, filepath.Join(root, name)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRandomChangesSelectExactlyTheUnitsThatReadThem(t *testing.T) {
	env, selections := harness.Environ(t, harness.ClosedEndpoint), 0
	for seed := range uint64(16) {
		tree, root := newHCLTree(seed), t.TempDir()
		tree.write(t, root)
		gitIn(t, root, "init", "--quiet")
		commitEverything(t, root)
		for round := range 8 {
			before := tree.plans()
			changed := tree.change(t, root)
			var want []string
			for dir, plan := range tree.plans() {
				if plan != before[dir] {
					want = append(want, dir+"\n")
				}
			}
			slices.Sort(want)
			selections += len(want)

			var got outcome
			if round%2 == 0 {
				got = firstgo(t, 0, root, env, "affected", "--base", "HEAD")
			}
			if commitEverything(t, root); round%2 == 1 {
				got = firstgo(t, 0, root, env, "affected", "--base", "HEAD~1", "--head", "HEAD")
			}
			if got.stdout != strings.Join(want, "") {
				t.Fatalf("seed %d, round %d, changing %q: want %q, got %s", seed, round, changed, want, got)
			}
		}
	}
	if selections < 100 {
		t.Errorf("only %d units were due in all, so the changes prove little", selections)
	}
}
