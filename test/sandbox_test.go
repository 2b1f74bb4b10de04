package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/firstgo-dev/firstgo/test/harness"
)

func TestSandboxServesOtherClientsUntilReset(t *testing.T) {
	dir, env, port := t.TempDir(), harness.Environ(t, harness.ClosedEndpoint), harness.FreePort(t)
	harness.Serve(t, port, env, binary, "sandbox", "serve", "-C", dir, "--port", fmt.Sprint(port))
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: aws.String(fmt.Sprint("http://127.0.0.1:", port)),
		Credentials: credentials.NewStaticCredentialsProvider("sandbox", "sandbox", ""),
	})
	put := func() error {
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("code"), Key: new("k"), Body: strings.NewReader("v")})
		return err
	}
	if _, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("code")}); err != nil {
		t.Fatal(err)
	}
	if err := put(); err != nil {
		t.Fatal(err)
	}
	if got := firstgo(t, 2, dir, env, "sandbox", "serve", "--port", fmt.Sprint(port)); !strings.Contains(got.stderr, "--port") {
		t.Errorf("a port in use: %s", got)
	}

	if err := os.WriteFile(filepath.Join(dir, ".firstgo", "sandbox", "aws", "state.json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := firstgo(t, 2, dir, env, "units", "--sandbox"); !strings.Contains(got.stderr, "firstgo sandbox reset") {
		t.Errorf("damaged state: %s", got)
	}
	firstgo(t, 0, dir, env, "sandbox", "reset")
	if err := put(); err == nil || !strings.Contains(err.Error(), "NoSuchBucket") {
		t.Errorf("after a reset, got %v", err)
	}
}
