package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"
)

// DefaultStall is how long a request may move no byte before it is cut.
const DefaultStall = 30 * time.Second

// Dialer opens a connection, as net.Dialer.DialContext does.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// NewClient returns an HTTP client under the stall guard. With a nil dial it
// uses the network. Otherwise every connection, https too, comes from dial and
// carries plain HTTP, and no proxy is used.
func NewClient(stall time.Duration, dial Dialer) *http.Client {
	return &http.Client{Transport: Guard(newTransport(dial), stall)}
}

func newTransport(dial Dialer) *http.Transport {
	// HTTP/1.1 only: with one request to a connection, a connection's progress
	// is the request's, and cutting a stalled request drops the bad connection.
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	t := &http.Transport{
		Protocols:             protocols,
		MaxIdleConns:          128,
		MaxIdleConnsPerHost:   32,
		IdleConnTimeout:       15 * time.Second, // below the 20 s after which S3 hangs up
		ExpectContinueTimeout: time.Second,
		DisableCompression:    true,
		WriteBufferSize:       64 << 10,
	}
	if dial != nil {
		t.DialContext, t.DialTLSContext = dial, dial
		return t
	}
	t.Proxy = http.ProxyFromEnvironment
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if tcp, ok := conn.(*net.TCPConn); ok {
			exposeProgress(tcp)
		}
		return conn, err
	}
	return t
}

// StallError says that a request was cut because nothing moved.
type StallError struct {
	Host string
	For  time.Duration
}

func (e *StallError) Error() string {
	return fmt.Sprintf("stalled: no byte moved to or from %s for %s", e.Host, e.For.Round(100*time.Millisecond))
}

type slowReplyKey struct{}

// SlowReply gives requests made with the returned context up to limit to start
// their reply, for a call that is slow by nature. Sending the request and
// reading the reply stay under the stall limit.
func SlowReply(ctx context.Context, limit time.Duration) context.Context {
	return context.WithValue(ctx, slowReplyKey{}, limit)
}

// Guard wraps next so that a request in which no byte has moved for limit fails
// with a *StallError. A slow transfer that still moves is never cut.
func Guard(next http.RoundTripper, limit time.Duration) http.RoundTripper {
	return &guard{next: next, limit: cmp.Or(limit, DefaultStall)}
}

type guard struct {
	next  http.RoundTripper
	limit time.Duration
}

// CloseIdleConnections lets http.Client reach the transport below.
func (g *guard) CloseIdleConnections() {
	if closer, ok := g.next.(interface{ CloseIdleConnections() }); ok {
		closer.CloseIdleConnections()
	}
}

func (g *guard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	slowReply, _ := ctx.Value(slowReplyKey{}).(time.Duration)
	w := newWatchdog(request.URL.Host, g.limit, slowReply, cancel)
	request = request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:      func(info httptrace.GotConnInfo) { w.connected(info.Conn) },
		WroteRequest: func(httptrace.WroteRequestInfo) { w.sent() },
	}))
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &requestBody{request.Body, w}
		if getBody := request.GetBody; getBody != nil {
			request.GetBody = func() (io.ReadCloser, error) {
				body, err := getBody()
				if err != nil {
					return nil, err
				}
				return &requestBody{body, w}, nil
			}
		}
	}
	response, err := g.next.RoundTrip(request)
	if err != nil {
		err = stallOr(ctx, err)
		w.stop()
		return nil, err
	}
	w.answered()
	response.Body = &responseBody{ReadCloser: response.Body, ctx: ctx, watchdog: w}
	return response, nil
}

func stallOr(ctx context.Context, err error) error {
	if stall, ok := errors.AsType[*StallError](context.Cause(ctx)); ok {
		return stall
	}
	return err
}

// requestBody also hides the WriteTo of the SDK's bodies. That method fails once
// a quick reply has closed the body, and net/http then drops the connection
// from under the reply.
type requestBody struct {
	io.ReadCloser
	watchdog *watchdog
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.watchdog.ownTime(+1)
	n, err := b.ReadCloser.Read(p)
	b.watchdog.ownTime(-1)
	b.watchdog.uploaded(n)
	return n, err
}

type responseBody struct {
	io.ReadCloser
	ctx      context.Context
	watchdog *watchdog
	once     sync.Once
}

func (b *responseBody) Read(p []byte) (int, error) {
	b.watchdog.ownTime(-1)
	n, err := b.ReadCloser.Read(p)
	b.watchdog.ownTime(+1)
	if err != nil && !errors.Is(err, io.EOF) {
		err = stallOr(b.ctx, err)
	}
	return n, err
}

func (b *responseBody) Close() error {
	err := b.ReadCloser.Close()
	b.once.Do(b.watchdog.stop)
	return err
}
