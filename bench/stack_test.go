package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/firstgo-dev/firstgo/test/harness"
)

// BenchmarkUnchangedStack deploys small functions that have not changed, to the
// sandbox in another process, so that the cost is firstgo's alone. It has no peer,
// since SAM makes calls that the sandbox does not model.
func BenchmarkUnchangedStack(b *testing.B) {
	binary, port := build(b), harness.FreePort(b)
	env := offline(b, fmt.Sprint("http://127.0.0.1:", port))
	harness.Serve(b, port, env, binary, "sandbox", "serve", "--memory", "-C", b.TempDir(), "--port", fmt.Sprint(port))
	for _, count := range []int{20, 200} {
		files := map[string]string{"template.yaml": "Transform: AWS::Serverless-2016-10-31\nResources:\n"}
		for i := range count {
			files[fmt.Sprintf("f%d/app.py", i)] = fmt.Sprintf("def handler(event, context):\n    return %d\n", i)
			files["template.yaml"] += fmt.Sprintf("  F%d:\n    Type: AWS::Serverless::Function\n    Properties: {CodeUri: f%[1]d, Runtime: python3.13, Handler: app.handler}\n", i)
		}
		dir := harness.WriteFiles(b, b.TempDir(), files)
		var ours rounds
		for round := range 6 {
			c := measure(b, dir, env, binary, "sam", "deploy", "--stack-name", fmt.Sprint("s", count), "--resolve-s3", "--capabilities", "CAPABILITY_IAM")
			if round == 0 {
				continue
			}
			if ours = append(ours, c); !strings.Contains(c.stdout, "unchanged") {
				b.Fatalf("want no change, got %s", c.stdout)
			}
		}
		show(b, fmt.Sprint(count, "-functions"), ours, nil)
	}
}
