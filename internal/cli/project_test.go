package cli_test

import (
	"testing"

	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness/scene"
)

func TestAVariableThatIsNamedAsASecretIsMasked(t *testing.T) {
	t.Setenv("DB_PASSWORD", "correct-horse")
	t.Setenv("DB_HOST", "db.internal")
	t.Setenv("DB_SECRET_NAME", "db")
	files := map[string]string{
		"firstgo.yaml": "version: 1\nunits:\n  db:\n    sam:\n      parameters:\n        Url: ${DB_PASSWORD}@${DB_HOST}/${DB_SECRET_NAME}\n",
		"template.yaml": `Parameters: {Url: {Type: String}}
Resources: {Queue: {Type: AWS::SQS::Queue}}
Outputs: {Url: {Value: !Ref Url}}
`,
	}
	scene.Play(t, sim.Options{}, files, func(s *scene.Scene) {
		s.Run(0, "deploy --yes --debug").Says(`\*\*\*\*@db\.internal/db`).Omits("correct-horse")
		s.Run(0, "status --history --json").Says(`\*\*\*\*@db\.internal/db`).Omits("correct-horse")
	})
}

const queue = "Resources: {Queue: {Type: AWS::SQS::Queue}}\n"

func TestAProjectBelowIsNotDeployedWithoutItsOwnFile(t *testing.T) {
	files := map[string]string{
		"jobs/template.yaml":       queue,
		"shop/firstgo.yaml":        "version: 1\nunits:\n  infra: {sam: {template: infra, stack: shop}}\n",
		"shop/infra/template.yaml": queue,
	}
	scene.Play(t, sim.Options{}, files, func(s *scene.Scene) {
		s.Run(0, "deploy --all --yes").Says("^jobs +verified", "leaving out shop, .* add -C shop$").Omits("infra")
	})
}

func TestAnEnvironmentThatChoosesNothingIsNamed(t *testing.T) {
	const service = "version: 1\nunits:\n  api: {ecs: {cluster: main, service: api}}\n"
	scene.Play(t, sim.Options{}, map[string]string{"firstgo.yaml": service}, func(s *scene.Scene) {
		s.Run(0, "status --env prod").Says("--env prod chooses no account, region or setting for api")
		s.Edit("firstgo.yaml", "cluster: main", `cluster: "${env}"`)
		s.Run(0, "status --env prod").Omits("chooses no account")
	})
}

func TestStatusSaysThatTheLastDeployFailed(t *testing.T) {
	scene.Play(t, sim.Options{}, map[string]string{"template.yaml": queue, "firstgo.yaml": "version: 1\nunits: {jobs: {sam: {}}}\n"}, func(s *scene.Scene) {
		s.Run(0, "deploy --yes")
		s.Run(0, "status").Omits("failed")
		s.Edit("template.yaml", "}}", "}, Bad: {Type: AWS::SQS::Queue, Metadata: {Sandbox: {Fail: quota}}}}")
		s.Run(1, "deploy --yes")
		s.Run(0, "status").Says("^jobs +verified .*; its last deploy failed")
	})
}
