package cloud_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness"
)

// pipeTo dials a server that speaks raw HTTP on the fake clock.
func pipeTo(serve func(net.Conn)) cloud.Dialer {
	return func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			serve(far)
			_, _ = io.Copy(io.Discard, far)
		}()
		return near, nil
	}
}

func TestStallGuard(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\n"
	reply := func(pause time.Duration, pieces ...string) func(net.Conn) {
		return func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 4096))
			for _, piece := range pieces {
				time.Sleep(pause)
				_, _ = io.WriteString(conn, piece)
			}
		}
	}
	for name, c := range map[string]struct {
		serve              func(net.Conn)
		slowReply, dawdles time.Duration
		stalls             bool
	}{
		"no reply":              {serve: reply(0), stalls: true},
		"a body that stops":     {serve: reply(0, head+"12"), stalls: true},
		"a body that trickles":  {serve: reply(25*time.Second, head, "1", "2", "3", "4", "5")},
		"a reply slow by right": {serve: reply(4*time.Minute, head+"12345"), slowReply: 5 * time.Minute},
		"and its body stops":    {serve: reply(0, head+"12"), slowReply: time.Hour, stalls: true},
		"a caller that dawdles": {serve: reply(0, head, "12345"), dawdles: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now()
				request, _ := http.NewRequestWithContext(cloud.SlowReply(t.Context(), c.slowReply), http.MethodGet, "https://host.example/", nil)
				response, err := cloud.NewClient(30*time.Second, pipeTo(c.serve)).Do(request)
				if err == nil {
					time.Sleep(c.dawdles)
					_, err = io.ReadAll(response.Body)
					response.Body.Close()
				}
				if cloud.Stalled(err) != c.stalls || (err != nil) != c.stalls || (c.stalls && time.Since(started) > 35*time.Second) {
					t.Errorf("got %v after %s", err, time.Since(started))
				}
			})
		})
	}
}

// The whole body fits in the sender's buffer, so only the kernel sees that it still moves.
func TestASlowReaderOverTCPIsNoStall(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		for block := make([]byte, 32<<10); ; time.Sleep(60 * time.Millisecond) {
			if _, err := io.ReadFull(r.Body, block); err != nil {
				return
			}
		}
	}))
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		_ = conn.(*net.TCPConn).SetReadBuffer(64 << 10)
		return ctx
	}
	server.Start()
	defer server.Close()
	response, err := cloud.NewClient(1500*time.Millisecond, nil).Post(server.URL, "", bytes.NewReader(make([]byte, 2<<20)))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
}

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
