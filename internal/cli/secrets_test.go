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
