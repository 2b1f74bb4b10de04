package cloud_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firstgo-dev/firstgo/internal/cloud"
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

func TestTheFarSideGetsTimeToReadItsBuffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, buffered, bytesPerSecond = 1_500_000, 850_000, 12_500
		slow := pipeTo(func(conn net.Conn) {
			_, _ = io.CopyN(io.Discard, conn, buffered)
			for range (size - buffered) / bytesPerSecond {
				time.Sleep(time.Second)
				_, _ = io.CopyN(io.Discard, conn, bytesPerSecond)
			}
			_, _ = conn.Read(make([]byte, 4096)) // as much more as the headers were long
			time.Sleep(buffered / bytesPerSecond * time.Second)
			_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
		})
		response, err := cloud.NewClient(0, slow).Post("https://host.example/", "", bytes.NewReader(make([]byte, size)))
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	})
}

// The whole body fits in the sender's buffer, so only the kernel sees that it still moves.
func TestASlowReaderOverTCPIsNoStall(t *testing.T) {
	t.Parallel()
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

type sectionBody struct{ *io.SectionReader }

func (sectionBody) Close() error { return nil }

// On Linux such a body goes by sendfile.
func TestASectionOfAFileIsSentWithItsProgress(t *testing.T) {
	content := make([]byte, 6<<20)
	for i := range content {
		content[i] = byte(i % 251)
	}
	path := filepath.Join(t.TempDir(), "archive")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	want, release := content[1007:][:5<<20], make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stall" {
			<-release
		} else if got, _ := io.ReadAll(r.Body); !bytes.Equal(got, want) {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer server.Close()
	defer close(release)
	var sent atomic.Int64
	post := func(path string, limit time.Duration) error {
		part := io.NewSectionReader(io.NewSectionReader(file, 1000, 6<<20-1000), 7, int64(len(want)))
		request, _ := http.NewRequestWithContext(cloud.Progress(t.Context(), sent.Store), http.MethodPost, server.URL+path, sectionBody{part})
		request.ContentLength = part.Size()
		response, err := cloud.NewClient(limit, nil).Do(request)
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Error("other bytes arrived")
		}
		return nil
	}
	if err := post("/", 0); err != nil || sent.Load() != int64(len(want)) {
		t.Errorf("told of %d bytes: %v", sent.Load(), err)
	}
	if err := post("/stall", 200*time.Millisecond); !cloud.Stalled(err) {
		t.Errorf("a stall gave %v", err)
	}
	if err := os.Truncate(path, 1<<20); err != nil {
		t.Fatal(err)
	}
	if err := post("/", 0); err == nil || cloud.Stalled(err) {
		t.Errorf("a file that was cut short gave %v", err)
	}
}
