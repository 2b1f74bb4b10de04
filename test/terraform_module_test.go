package test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/firstgo-dev/firstgo/test/harness"
)

// lambdaStack uses the module as aws_lambda_function would: it reads the zip during apply.
const lambdaStack = `
variable "bucket" { default = null }

module "package" {
  source      = "./lambda-package"
  source_path = ["${path.module}/src", { path = "${path.module}/lib", prefix_in_zip = "lib", patterns = ["!.*\\.md"] }]
  runtime     = "python3.13"
  handler     = "absent.handler"
  s3_bucket   = var.bucket
  s3_prefix   = "/code/"
}

resource "terraform_data" "function" {
  triggers_replace = [module.package.filename, module.package.source_code_hash]

  provisioner "local-exec" {
    command = "cp '${module.package.filename}' \"$DEPLOYED\""
  }
}

output "hash" { value = module.package.source_code_hash }
output "key" { value = module.package.s3_key }
`

// moduleUser is a checkout with lambdaStack in it.
type moduleUser struct {
	*testing.T
	dir, deployed string
	env           []string
}

func newModuleUser(t *testing.T, endpoint string) *moduleUser {
	scratch := t.TempDir()
	u := &moduleUser{T: t, deployed: filepath.Join(scratch, "deployed.zip")}
	u.env = append(harness.Environ(t, endpoint), "DEPLOYED="+u.deployed, "TF_CLI_CONFIG_FILE="+externalProviderMirror(t),
		"TF_CLI_ARGS=-no-color", "TF_INPUT=0", "CHECKPOINT_DISABLE=1", "TG_NON_INTERACTIVE=true", "TG_TF_PATH=tofu", "XDG_CACHE_HOME="+scratch)
	u.checkOut(1)
	return u
}

// externalProviderMirror returns a CLI configuration that installs the external
// provider from where conda-forge's package puts it, so that no test needs a registry.
func externalProviderMirror(t *testing.T) string {
	harness.Need(t, "tofu")
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		found, _ := filepath.Glob(filepath.Join(bin, "..", "plugins", "*", "hashicorp", "external", "*", runtime.GOOS+"_"+runtime.GOARCH))
		if len(found) == 0 {
			continue
		}
		mirror := t.TempDir()
		config := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror)
		probe := exec.Command("tofu", "providers")
		probe.Dir = harness.WriteFiles(t, t.TempDir(), map[string]string{"main.tf": `provider "external" {}`, "tofurc": config})
		probe.Env = append(os.Environ(), "TF_CLI_CONFIG_FILE=tofurc")
		listing, err := probe.Output()
		_, address, _ := strings.Cut(string(listing), "provider[")
		address, _, _ = strings.Cut(address, "]")
		if err == nil {
			err = os.CopyFS(filepath.Join(mirror, address), os.DirFS(filepath.Join(found[0], "..", "..")))
		}
		if err != nil {
			t.Fatal(err)
		}
		return filepath.Join(probe.Dir, "tofurc")
	}
	harness.Need(t, "terraform-provider-external")
	return os.DevNull
}

// checkOut moves to a new folder and an empty cache, as a CI job does. Only the named files come along.
func (u *moduleUser) checkOut(version int, carried ...string) {
	files := map[string]string{"main.tf": lambdaStack, "lib/util.py": "", "lib/notes.md": ""}
	for _, name := range carried {
		data, err := os.ReadFile(filepath.Join(u.dir, name))
		if err != nil {
			u.Fatal(err)
		}
		files[name] = string(data)
	}
	u.dir = harness.WriteFiles(u, u.TempDir(), files)
	u.env = append(u.env, "FIRSTGO_CACHE_DIR="+u.TempDir())
	u.edit(version)
	firstgo(u, 0, u.dir, u.env, "init", "terraform-module", "lambda-package")
}

func (u *moduleUser) edit(version int) {
	harness.WriteFiles(u, u.dir, map[string]string{"src/app.py": fmt.Sprint("VERSION = ", version)})
}

func (u *moduleUser) run(want int, args ...string) outcome {
	u.Helper()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(u.Context(), args[0], args[1:]...)
	command.Dir, command.Env, command.Stdout, command.Stderr = u.dir, u.env, &stdout, &stderr
	got := outcome{statusOf(command.Run()), stdout.String(), stderr.String()}
	if got.status != want {
		u.Fatalf("%v: want exit status %d, got %s", args, want, got)
	}
	return got
}

// wantDeployed checks the code that the function got, and returns its zip.
func (u *moduleUser) wantDeployed(version int, hash string) []byte {
	u.Helper()
	data, _ := os.ReadFile(u.deployed)
	reader, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		u.Fatal(err)
	}
	code, _ := fs.ReadFile(reader, "app.py")
	if digest := sha256.Sum256(data); string(code) != fmt.Sprint("VERSION = ", version) || len(reader.File) != 2 || base64.StdEncoding.EncodeToString(digest[:]) != hash {
		u.Fatalf("deployed %q among %d files, or not under the hash %s", code, len(reader.File), hash)
	}
	return data
}

func TestTerraformModuleAppliesAPlanOnAnotherMachine(t *testing.T) {
	t.Parallel()
	u := newModuleUser(t, harness.ClosedEndpoint)
	u.run(0, "tofu", "init")
	if said := u.run(0, "tofu", "apply", "-auto-approve").stdout; !strings.Contains(said, "absent.handler") {
		t.Errorf("firstgo's warning is not in the plan:\n%s", said)
	}
	u.edit(2)
	u.run(0, "tofu", "plan", "-out=saved.plan")
	var plan struct {
		Outputs map[string]struct{ After string } `json:"output_changes"`
	}
	if err := json.Unmarshal([]byte(u.run(0, "tofu", "show", "-json", "saved.plan").stdout), &plan); err != nil {
		t.Fatal(err)
	}
	carried := []string{"saved.plan", "terraform.tfstate", ".terraform.lock.hcl"}
	planner := *u

	u.checkOut(3, carried...)
	u.run(0, "tofu", "init")
	before, _ := os.ReadFile(u.deployed)
	refusal := u.run(1, "tofu", "apply", "saved.plan")
	if after, _ := os.ReadFile(u.deployed); !strings.Contains(refusal.stderr, "package-differs-from-plan") || !bytes.Equal(before, after) {
		t.Fatalf("other sources than the plan's were not refused: %s", refusal)
	}

	u = &planner
	u.checkOut(2, carried...)
	u.run(0, "tofu", "init")
	u.run(0, "tofu", "apply", "saved.plan")
	u.wantDeployed(2, plan.Outputs["hash"].After)
	u.run(0, "tofu", "plan", "-detailed-exitcode")
}

func TestTerraformModuleNeedsOneTerragruntApplyAfterAnEdit(t *testing.T) {
	t.Parallel()
	harness.Need(t, "terragrunt")
	u := newModuleUser(t, harness.ClosedEndpoint)
	live := *u
	live.dir = harness.WriteFiles(t, t.TempDir(), map[string]string{"terragrunt.hcl": fmt.Sprintf("terraform {\n  source = %q\n}\n", u.dir)})
	for version := 1; version <= 2; version++ {
		u.edit(version)
		live.run(0, "terragrunt", "apply", "-auto-approve")
		u.wantDeployed(version, strings.TrimSpace(live.run(0, "terragrunt", "output", "-raw", "hash").stdout))
	}
	live.run(0, "terragrunt", "plan", "-detailed-exitcode")
}

func TestTerraformModuleUploadsAtApply(t *testing.T) {
	t.Parallel()
	harness.Need(t, "tofu")
	endpoint := harness.Moto(t)
	u := newModuleUser(t, endpoint)
	s3 := func(method, path string) []byte {
		request, _ := http.NewRequestWithContext(t.Context(), method, endpoint+"/"+path, nil)
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=testing/20250101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0")
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		return body
	}
	u.env = append(u.env, "TF_VAR_bucket=artifacts")
	u.run(0, "tofu", "init")
	// The plan needs no bucket, and a failed upload holds the function back.
	u.run(0, "tofu", "plan", "-out=saved.plan")
	failure := u.run(1, "tofu", "apply", "saved.plan")
	if _, err := os.Stat(u.deployed); err == nil || !strings.Contains(failure.stderr, "no-such-bucket") {
		t.Fatalf("with no bucket: %s", failure)
	}

	s3(http.MethodPut, "artifacts")
	u.run(0, "tofu", "apply", "-auto-approve")
	deployed, key := u.wantDeployed(1, u.run(0, "tofu", "output", "-raw", "hash").stdout), u.run(0, "tofu", "output", "-raw", "key").stdout
	if key != fmt.Sprintf("code/sha256-%x.zip", sha256.Sum256(deployed)) || !bytes.Equal(s3(http.MethodGet, "artifacts/"+key), deployed) {
		t.Fatalf("s3://artifacts/%s is not the zip", key)
	}
}
