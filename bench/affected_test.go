package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/firstgo-dev/firstgo/test/harness"
)

// monorepo commits count Terragrunt units, ten to an environment, and then a change to two of the ten shared files.
func monorepo(b *testing.B, count int) (dir string, affected []string) {
	files := map[string]string{
		"root.hcl": `locals {
  account = read_terragrunt_config(find_in_parent_folders("account.hcl")).locals
  region  = read_terragrunt_config(find_in_parent_folders("region.hcl")).locals
  env     = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}
inputs = { prefix = join("-", [local.account.name, local.region.name, local.env.name]) }
`,
		"modules/app/main.tf":   "variable \"prefix\" {}\nmodule \"label\" {\n  source = \"../label\"\n  text   = var.prefix\n}\n",
		"modules/label/main.tf": "variable \"text\" {}\n",
	}
	named := func(name string) string { return fmt.Sprintf("locals { name = %q }\n", name) }
	for i := range count {
		account, component := fmt.Sprintf("account-%03d", i/40), fmt.Sprintf("c%d", i%10)
		region := fmt.Sprintf("%s/region-%d", account, i/20%2)
		environment := fmt.Sprintf("%s/env-%d", region, i/10%2)
		unit, shared := environment+"/services/"+component, "_envcommon/"+component+".hcl"
		files[account+"/account.hcl"], files[region+"/region.hcl"], files[environment+"/env.hcl"] = named(account), named(region), named(environment)
		files[shared] = `terraform { source = "${dirname(find_in_parent_folders("root.hcl"))}/modules//app" }
inputs = { container = jsondecode(file("${get_terragrunt_dir()}/container.json")) }
`
		if i%10 > 0 {
			files[shared] += "dependency \"base\" {\n  config_path  = \"${get_terragrunt_dir()}/../c0\"\n  mock_outputs = { id = \"mock\" }\n}\n"
		}
		files[unit+"/container.json"] = fmt.Sprintf("{\"image\": %q}\n", unit)
		files[unit+"/terragrunt.hcl"] = fmt.Sprintf(`# %s
include "root" { path = find_in_parent_folders("root.hcl") }
include "shared" { path = "${dirname(find_in_parent_folders("root.hcl"))}/%s" }
`, unit, shared)
		if component == "c3" || component == "c7" {
			affected = append(affected, unit)
		}
	}
	dir = harness.WriteFiles(b, b.TempDir(), files)
	git := func(args ...string) {
		measure(b, dir, offline(b, harness.ClosedEndpoint), append([]string{"git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"}, args...)...)
	}
	git("init", "--quiet")
	git("add", ".")
	git("commit", "--quiet", "--message", "Add the units")
	for _, shared := range []string{"_envcommon/c3.hcl", "_envcommon/c7.hcl"} {
		harness.WriteFiles(b, dir, map[string]string{shared: files[shared] + "locals { size = 2 }\n"})
	}
	git("commit", "--quiet", "--all", "--message", "Change two shared files")
	git("gc", "--quiet") // as a clone would be
	slices.Sort(affected)
	return dir, affected
}

// BenchmarkAffected compares with Terragrunt's own git filter, except at the largest size, where that takes minutes.
func BenchmarkAffected(b *testing.B) {
	binary, terragrunt := build(b), harness.Need(b, "terragrunt")
	for _, count := range []int{200, 2000, 20000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			dir, want := monorepo(b, count)
			env, peers := offline(b, harness.ClosedEndpoint), map[string]rounds{}
			var ours rounds
			for range 3 {
				c := measure(b, dir, env, binary, "affected", "--base", "HEAD~1", "--head", "HEAD")
				if ours = append(ours, c); !slices.Equal(strings.Fields(c.stdout), want) {
					b.Fatalf("%d units were listed, not the %d affected ones", len(strings.Fields(c.stdout)), len(want))
				}
				if count > 2000 {
					continue
				}
				c = measure(b, dir, env, terragrunt, "find", "--experiment", "mark-many-as-read", "--filter", "[HEAD~1...HEAD]")
				if peers["terragrunt"] = append(peers["terragrunt"], c); !slices.Equal(slices.Sorted(strings.FieldsSeq(c.stdout)), want) {
					b.Fatalf("Terragrunt listed %d units, not the %d affected ones, so it has not done the same job", len(strings.Fields(c.stdout)), len(want))
				}
			}
			show(b, "units", ours, peers)
		})
	}
}
