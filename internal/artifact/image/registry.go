package image

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

// registry is the connection to one host that speaks /v2.
type registry struct {
	*shared
	host string
	auth *authenticator
	// chunk is the size that has suited the link so far, for the next upload to start with.
	chunk atomic.Int64

	mu sync.Mutex
	// scheme starts as http on loopback, until the server shows that it wants TLS.
	scheme    string
	answered  bool
	notBefore time.Time
}

func newRegistry(host string, s *shared) *registry {
	r := &registry{shared: s, host: host, scheme: "https", auth: newAuthenticator(host, s)}
	if host == dockerHub {
		r.host = "index." + dockerHub
	}
	if isLoopback(&url.URL{Host: host}) {
		r.scheme = "http"
	}
	return r
}

func isLoopback(address *url.URL) bool {
	ip, err := netip.ParseAddr(address.Hostname())
	return address.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}

// checkAddress refuses plain HTTP, except from this machine to this machine.
func checkAddress(from, to *url.URL) error {
	if to.Scheme == "https" || to.Scheme == "http" && isLoopback(from) && isLoopback(to) {
		return nil
	}
	return diag.New("insecure-registry", "%s leads to %s://%s, and plain HTTP is used on loopback only", from.Host, to.Scheme, to.Host).
		Then("serve the registry over HTTPS; behind a proxy, pass it X-Forwarded-Proto")
}

// sameOrigin is stricter than net/http, which trusts a subdomain or another port.
func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(strings.TrimSuffix(a.Host, ":443"), strings.TrimSuffix(b.Host, ":443"))
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return diag.New("registry-refused", "%s redirects without end", via[0].URL.Host)
	}
	next.Header.Del("Referer")
	if !sameOrigin(next.URL, via[0].URL) {
		next.Header.Del("Authorization")
	}
	return checkAddress(via[0].URL, next.URL)
}

// request is one call to a registry.
type request struct {
	method string
	// target is a path, or an address that the registry gave.
	target string
	header http.Header
	// body, if set, is called for each time that the request is sent.
	body func() io.ReadCloser
	size int64
	// repository and scopes say what it needs access to.
	repository Reference
	scopes     []string
}

// do sends a request, signing in if the registry asks. Its reply has a status below 300; any other is a *refusal.
func (r *registry) do(ctx context.Context, q request) (*http.Response, error) {
	var refusedGrants []string
	var denial error
	for {
		r.mu.Lock()
		base, pause := &url.URL{Scheme: r.scheme, Host: r.host}, time.Until(r.notBefore)
		r.mu.Unlock()
		if pause > 0 {
			if err := wait.Sleep(ctx, pause); err != nil {
				return nil, err
			}
		}
		outgoing, grant, err := r.prepare(ctx, base, q)
		if err != nil {
			return nil, err
		}
		// The same password is not tried twice: some registries lock an account after a few failures.
		if slices.Contains(refusedGrants, grant) {
			return nil, denial
		}
		reply, err := send(r.http, outgoing)
		if err != nil {
			return nil, r.explainSilence(err)
		}
		if r.wantsTLS(base, reply.StatusCode) {
			discard(reply)
			continue
		}
		if reply.StatusCode < http.StatusMultipleChoices {
			return reply, nil
		}
		// Only the registry itself may ask for credentials, not a host that it redirects to.
		if reply.StatusCode == http.StatusUnauthorized && sameOrigin(reply.Request.URL, base) && len(refusedGrants) < 3 && r.auth.challenged(reply.Header, grant) {
			refusedGrants, denial = append(refusedGrants, grant), refusalIn(reply)
			continue
		}
		err = refusalIn(reply)
		if passing, ok := errors.AsType[*fault](err); ok && passing.after > 0 && passing.after <= maxRetryAfter {
			r.mu.Lock()
			r.notBefore = time.Now().Add(passing.after) // the other layers wait too
			r.mu.Unlock()
		}
		return nil, err
	}
}

func (r *registry) prepare(ctx context.Context, base *url.URL, q request) (outgoing *http.Request, grant string, err error) {
	address, err := base.Parse(q.target)
	if err != nil {
		return nil, "", diag.New("registry-refused", "%s gave an address that is not valid", r.host)
	}
	if err := checkAddress(base, address); err != nil {
		return nil, "", err
	}
	if outgoing, err = http.NewRequestWithContext(ctx, q.method, address.String(), nil); err != nil {
		return nil, "", err
	}
	maps.Copy(outgoing.Header, q.header)
	if q.size > 0 {
		outgoing.Body, outgoing.ContentLength = q.body(), q.size
		outgoing.GetBody = func() (io.ReadCloser, error) { return q.body(), nil }
	}
	if sameOrigin(address, base) {
		if grant, err = r.auth.header(ctx, base, q.repository, q.scopes); grant != "" {
			outgoing.Header.Set("Authorization", grant)
		}
	}
	return outgoing, grant, err
}

// wantsTLS notices the 400 with which a TLS server answers plain HTTP.
func (r *registry) wantsTLS(tried *url.URL, status int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if tried.Scheme == "http" && status == http.StatusBadRequest && (!r.answered || r.scheme == "https") {
		r.scheme = "https"
		return true
	}
	r.answered = true
	return false
}

// explainSilence turns the faults that waiting will not cure into errors.
func (r *registry) explainSilence(err error) error {
	r.mu.Lock()
	answered := r.answered
	r.mu.Unlock()
	dns, _ := errors.AsType[*net.DNSError](err)
	network, _ := errors.AsType[*net.OpError](err)
	failure := diag.New("registry-unreachable", "the registry %s cannot be reached", r.host).With(err.Error()).Because(ErrUnreachable)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return failure.Then("add the registry's certificate authority to this machine's, or name it in SSL_CERT_FILE")
	}
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return diag.New("insecure-registry", "%s speaks plain HTTP, which is used on loopback only", r.host).Because(ErrUnreachable).
			Then("serve the registry over HTTPS, or forward a loopback port to it")
	case !answered && (dns != nil && dns.IsNotFound || dns == nil && network != nil && network.Op == "dial" && !network.Timeout()):
		return failure.Then("check the registry's name and port, and any proxy")
	}
	return err
}

// send makes one exchange. What it reports and returns holds no query, where registries keep signatures.
func send(client *http.Client, outgoing *http.Request) (*http.Response, error) {
	outgoing.Header.Set("User-Agent", "firstgo")
	reply, err := client.Do(outgoing)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	ctx, what := outgoing.Context(), outgoing.Method+" "+outgoing.URL.Host+outgoing.URL.Path
	if err == nil {
		report.Debug(ctx, "%s: %s", what, reply.Status)
		return reply, nil
	}
	report.Debug(ctx, "%s: %v", what, err)
	if _, explained := errors.AsType[*diag.Error](err); explained {
		return nil, err
	}
	return nil, &fault{error: err, cut: true}
}

// discard reads a reply to its end, so that the connection can be used again.
func discard(reply *http.Response) {
	_, _ = io.CopyN(io.Discard, reply.Body, 64<<10)
	_ = reply.Body.Close()
}

// refusal is a reply whose status is an error.
type refusal struct {
	status  int
	codes   []string
	message string
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", r.status, r.message), ": ")
}

// refused reports whether err is a refusal with one of the statuses.
func refused(err error, statuses ...int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(statuses, r.status)
}

// refusedWith reports whether err is a refusal with one of the error codes.
func refusedWith(err error, codes ...string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.ContainsFunc(r.codes, func(code string) bool { return slices.Contains(codes, code) })
}

// refusalIn reads and closes a reply. The *refusal is inside a *fault if the status is one that passes.
func refusalIn(reply *http.Response) error {
	defer discard(reply)
	var body struct {
		Errors []struct{ Code, Message string }
	}
	_ = json.NewDecoder(io.LimitReader(reply.Body, 64<<10)).Decode(&body)
	r := &refusal{status: reply.StatusCode}
	var messages []string
	for _, e := range body.Errors {
		r.codes, messages = append(r.codes, e.Code), append(messages, strings.TrimSpace(e.Code+" "+e.Message))
	}
	r.message = cmp.Or(diag.List(slices.Compact(messages), 3), http.StatusText(r.status))

	passing := &fault{error: r, after: retryAfter(reply.Header.Get("Retry-After"))}
	if passing.after > 0 {
		r.message += "; asked to wait " + report.Duration(passing.after)
	}
	switch r.status {
	case http.StatusRequestTimeout, http.StatusBadGateway, http.StatusGatewayTimeout:
		passing.cut = true
		return passing
	case http.StatusTooManyRequests:
		return passing
	}
	if r.status >= http.StatusInternalServerError && r.status != http.StatusNotImplemented {
		return passing
	}
	return r
}

func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if when, err := http.ParseTime(text); err == nil {
		return max(0, time.Until(when))
	}
	return 0
}
