package terra

import "testing"

func TestReferences(t *testing.T) {
	const block = "dependency \"vpc\" {\n  config_path = \"../vpc\" # a dependency\n}\n"
	for code, readsID := range map[string]bool{
		`a = dependency.vpc.outputs.id`:                           true,
		`a = "x ${upper(dependency.vpc.outputs.id)} y"`:           true,
		"a = <<E\nvpc is ${dependency.vpc.outputs.id}\nE":         true,
		`a = dependency["vpc"].outputs["id"]`:                     true,
		`a = dependency.vpc.outputs`:                              true,
		`a = dependency.vpc.outputs["${local.key}"]`:              true,
		`a = dependency[local.name].outputs.other`:                true,
		`a = [for d in dependency : d]`:                           true,
		`a = dependency.vpc.outputs.zone`:                         false,
		`a = dependency.db.outputs.id`:                            false,
		`a = "this dependency is fine" // dependency.vpc`:         false,
		`disable_dependency_optimization = true /* dependency */`: false,
	} {
		if got := referencesIn(withoutProse("terragrunt.hcl", []byte(block+code+"\n"))).reads("vpc", "id"); got != readsID {
			t.Errorf("%s: reads the output: %v", code, got)
		}
	}
	if !referencesIn("").reads("vpc", "id") {
		t.Error("code that is not known may read anything")
	}
}
