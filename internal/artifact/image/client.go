// Package image reads container images and pushes them to registries and ECR.
//
// An upload goes in chunks and is resumed after a stall, a reset or a lost
// reply, for as long as it gets further. A push counts only once the manifest
// has been read back.
package image

import (
	"cmp"
	"net/http"
	"sync"
	"time"

	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
	"github.com/firstgo-dev/firstgo/internal/cloud"
)

// Options says how a Client reaches registries.
type Options struct {
	// AWS serves ECR. Its HTTP client also carries the calls to other registries.
	AWS   *cloud.Session
	Cache *cache.Cache
	// Stall is the stall limit; cloud.DefaultStall if zero.
	Stall time.Duration
	// Sandbox says that AWS is simulated. Other registries are then read without
	// credentials, and never written to.
	Sandbox bool
}

// Client opens, resolves and pushes images. It is safe for concurrent use.
type Client struct {
	aws *cloud.Session
	*shared
}

// shared is what a client has in common with those derived from it.
type shared struct {
	cache   *cache.Cache
	store   *store
	stall   time.Duration
	sandbox bool
	http    *http.Client

	registries sync.Map // *registry by host
	exports    memo[*archive]
	// written holds each Reference that this run has made, and so knows to exist.
	written sync.Map
	labels  sync.Map // name by source

	closersMu sync.Mutex
	closers   []func()
}

// NewClient returns a client, which must be closed. It does no I/O.
func NewClient(o Options) *Client {
	s := &shared{cache: o.Cache, store: newStore(o.Cache), stall: cmp.Or(o.Stall, cloud.DefaultStall), sandbox: o.Sandbox}
	transport := o.AWS.HTTP().Transport
	if o.Sandbox {
		transport = cloud.NewClient(o.Stall, nil).Transport
	}
	s.http = &http.Client{Transport: transport, CheckRedirect: checkRedirect}
	return &Client{aws: o.AWS, shared: s}
}

// For returns a client that reaches ECR through another session. It is closed with c.
func (c *Client) For(session *cloud.Session) *Client { return &Client{aws: session, shared: c.shared} }

// Cache is the cache that the client was given.
func (c *Client) Cache() *cache.Cache { return c.cache }

// Sandboxed reports Options.Sandbox.
func (c *Client) Sandboxed() bool { return c.sandbox }

// Close removes the daemon's exports. Images that were opened can no longer be read.
func (c *Client) Close() {
	c.closersMu.Lock()
	defer c.closersMu.Unlock()
	for _, closer := range c.closers {
		closer()
	}
	c.closers = nil
	c.http.CloseIdleConnections()
}

func (s *shared) onClose(closer func()) {
	s.closersMu.Lock()
	defer s.closersMu.Unlock()
	s.closers = append(s.closers, closer)
}
