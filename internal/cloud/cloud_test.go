package cloud_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness"
)

func TestATokenlessWriteIsRetriedOnlyAfterThrottling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := sandbox.Start(t, sim.Options{})
		session := cloud.NewSession(cloud.Options{Dial: box.Dial})
		defer session.Close()
		config, err := session.Config(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		register := func() error {
			_, err := ecs.NewFromConfig(config).RegisterTaskDefinition(t.Context(), &ecs.RegisterTaskDefinitionInput{
				Family: aws.String("web"), ContainerDefinitions: []types.ContainerDefinition{{Name: aws.String("app"), Image: aws.String("app"), Memory: aws.Int32(128)}},
			})
			return err
		}
		box.Inject(sim.Fault{Action: "ecs:RegisterTaskDefinition", Kind: sim.Throttle, Times: 3})
		if err := register(); err != nil {
			t.Fatal(err)
		}
		box.Inject(sim.Fault{Action: "ecs:RegisterTaskDefinition", Kind: sim.LostReply})
		if err := register(); !cloud.Transient(err) || box.Writes()["ecs:RegisterTaskDefinition"] != 2 {
			t.Fatalf("got %v, and the writes %v", err, box.Writes())
		}

		box.ForgetCalls()
		for range 60 {
			if err := register(); err != nil {
				t.Fatal(err)
			}
		}
		if calls := len(box.Calls()); calls != 60 {
			t.Errorf("60 writes took %d calls, so some were past AWS's rate", calls)
		}
	})
}

func TestCredentialFaultsAreNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), "/")
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, "<ErrorResponse><Error><Code>"+code+"</Code><Message>no</Message></Error></ErrorResponse>")
	}))
	defer server.Close()
	for _, entry := range append(harness.OfflineAWS(server.URL), "AWS_PROFILE=", "AWS_DEFAULT_REGION=", "AWS_WEB_IDENTITY_TOKEN_FILE=",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=", "AWS_ENDPOINT_URL_STS="+server.URL) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	for want, c := range map[string]struct{ key, region, profile string }{
		"expired-credentials": {key: "ExpiredToken", region: "us-east-1"},
		"bad-credentials":     {key: "InvalidClientTokenId", region: "us-east-1"},
		"no-credentials":      {region: "us-east-1"},
		"no-region":           {key: "testing"},
		"no-profile":          {profile: "absent"},
	} {
		t.Setenv("AWS_ACCESS_KEY_ID", c.key)
		t.Setenv("AWS_REGION", c.region)
		_, err := cloud.NewSession(cloud.Options{Profile: c.profile}).Identity(t.Context())
		if diag.CodeOf(err) != want || diag.From(err).Next == "" {
			t.Errorf("got %s (%v), want %s with a next step", diag.CodeOf(err), err, want)
		}
	}

	// Credentials for China or GovCloud mean nothing to the region that is guessed.
	t.Setenv("AWS_ACCESS_KEY_ID", "InvalidClientTokenId")
	t.Setenv("AWS_REGION", "")
	if _, _, err := cloud.NewSession(cloud.Options{}).InAnyRegion(t.Context()); diag.CodeOf(err) != "no-region" {
		t.Errorf("got %v, want no-region", err)
	}
}
