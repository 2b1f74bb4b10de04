package test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness"
)

// motoS3 starts moto with the bucket "deploys". It lets one request in at a
// time: S3 tests a condition and writes in one step, and moto's threads in two.
func motoS3(t *testing.T, box *sandbox.Sandbox) string {
	moto, _ := url.Parse(harness.Moto(t))
	proxy := httputil.NewSingleHostReverseProxy(moto)
	var one sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		one.Lock()
		defer one.Unlock()
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	client := s3.NewFromConfig(box.Admin(), func(o *s3.Options) { o.BaseEndpoint, o.HTTPClient = &server.URL, server.Client() })
	if _, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("deploys")}); err != nil {
		t.Fatal(err)
	}
	return server.URL
}

// A unit's check is made under its lock, so the server that answers it sees who is inside.
func TestEightProcessesShareOneLockOnMoto(t *testing.T) {
	t.Parallel()
	box := sandbox.Start(t, sim.Options{})
	aws := httptest.NewServer(box)
	defer aws.Close()
	env := append(harness.Environ(t, aws.URL), "AWS_ENDPOINT_URL_S3="+motoS3(t, box))

	var inside, checks atomic.Int32
	stuck := make(chan struct{}, 1)
	unit := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if checks.Add(1); inside.Add(1) != 1 {
			t.Error("two runs are inside the lock")
		}
		defer inside.Add(-1)
		if r.URL.Path == "/stuck" {
			stuck <- struct{}{}
			<-r.Context().Done()
			return
		}
		time.Sleep(500 * time.Millisecond)
	}))
	defer unit.Close()

	// Each run has a folder of its own, so that only the bucket can keep them apart.
	start := func(name string) (*exec.Cmd, *bytes.Buffer) {
		var output bytes.Buffer
		run := exec.CommandContext(t.Context(), binary, "deploy", "--yes", "--timeout", "3m")
		run.Env, run.Stdout, run.Stderr = env, &output, &output
		run.Dir = harness.WriteFiles(t, t.TempDir(), map[string]string{
			"template.yaml": fmt.Sprintf("Resources:\n  Queue:\n    Type: AWS::SQS::Queue\n    Properties: {Tags: [{Key: by, Value: %s}]}\n", name),
			"firstgo.yaml":  fmt.Sprintf("version: 1\nstate: s3://deploys/team\nunits:\n  api:\n    sam: {stack: api}\n    check: {url: %s/%s}\n", unit.URL, name),
		})
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		return run, &output
	}

	runs := map[*exec.Cmd]*bytes.Buffer{}
	for i := range 8 {
		run, output := start(fmt.Sprint("run", i))
		runs[run] = output
	}
	waited := 0
	for run, output := range runs {
		if err := run.Wait(); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		if strings.Contains(output.String(), "another run is deploying this unit") {
			waited++
		}
	}
	if updates := box.Writes()["cloudformation:ExecuteChangeSet"]; waited == 0 || checks.Load() != 8 || updates != 8 {
		t.Fatalf("%d runs waited, %d changed the stack and %d checked it", waited, updates, checks.Load())
	}

	holder, output := start("stuck")
	select {
	case <-stuck:
	case <-time.After(2 * time.Minute):
		_ = holder.Wait()
		t.Fatalf("the holder never reached its check:\n%s", output)
	}
	next, output := start("next")
	_ = holder.Process.Kill()
	_ = holder.Wait()
	killed := time.Now()
	if err := next.Wait(); err != nil || !strings.Contains(output.String(), "took over the lock") ||
		!strings.Contains(output.String(), fmt.Sprintf("(process %d)", holder.Process.Pid)) {
		t.Fatalf("%v:\n%s", err, output)
	}
	t.Logf("the next run was done %s after the kill", time.Since(killed).Round(time.Second))

	if history := firstgo(t, 0, next.Dir, env, "status", "--history").stdout; strings.Count(history, "verified") != 9 {
		t.Errorf("want nine receipts:\n%s", history)
	}
	if out := firstgo(t, 0, next.Dir, env, "unlock", "api"); !strings.Contains(out.stdout, "api is not locked") {
		t.Error(out)
	}
}
