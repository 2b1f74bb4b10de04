package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"sync"
	"time"

	"github.com/firstgo-dev/firstgo/internal/report"
)

var errMounted = errors.New("the registry already has the blob")

// commitPatience is how long a registry may take over a blob's last step, in which it may read or copy it all.
func commitPatience(stall time.Duration, size int64) time.Duration {
	const bytesPerSecond = 20 << 20
	return 2*stall + time.Duration(size/bytesPerSecond)*time.Second
}

// transfer takes one blob to a repository.
type transfer struct {
	blob        blob
	to          repository
	upload      upload
	host, label string

	task    *report.Task
	content *checkedContent
	// furthest is the most that the registry has ever confirmed.
	furthest int64
	// interrupted says that an attempt has failed.
	interrupted bool
	mounted     bool
}

// sendBlob reports whether it had to send the bytes.
func (c *Client) sendBlob(ctx context.Context, to repository, name Reference, b blob) (sent bool, err error) {
	t := &transfer{blob: b, to: to, upload: to.upload(b), host: name.Host, label: "layer " + short(b.Digest)}
	if b.MediaType.IsConfig() {
		t.label = "configuration " + short(b.Digest)
	}
	t.task = report.Start(ctx, "%s", t.label)
	defer t.task.End()
	t.task.Total(b.Size)
	err = c.retry(ctx, name, "sending "+t.label, func(ctx context.Context) (bool, error) {
		before := t.furthest
		err := t.attempt(ctx)
		if _, passing := errors.AsType[*fault](err); passing && ctx.Err() == nil {
			t.interrupted = true
			report.Warn(ctx, "%s: %v", t.label, err)
		}
		return t.furthest > before, err
	})
	if t.content != nil {
		t.content.close()
	}
	return !t.mounted, err
}

func (t *transfer) attempt(ctx context.Context) error {
	if t.interrupted {
		// The commit may have gone through, or another push may have brought the same blob.
		if there, err := t.to.has(ctx, t.blob); err != nil || len(there) > 0 {
			return err
		}
	}
	// A blob that cannot be mounted is fetched first, so that no upload stands idle meanwhile.
	if t.blob.origin.Host != t.host {
		if err := t.open(ctx); err != nil {
			return err
		}
	}
	offset, err := t.upload.locate(ctx)
	if t.mounted = errors.Is(err, errMounted); t.mounted {
		return nil
	} else if err != nil {
		return err
	}
	if err := t.open(ctx); err != nil {
		return err
	}
	t.announce(ctx, offset)
	for t.furthest = max(t.furthest, offset); offset < t.blob.Size; t.furthest = max(t.furthest, offset) {
		start := offset
		if offset, err = t.upload.send(ctx, t.content, start, func(sent int64) { t.task.Set(start + sent) }); err != nil {
			if unreadable := t.content.failure(); unreadable != nil {
				return unreadable
			}
			return err
		}
	}
	// Not every registry checks a digest, and one that does cannot say whose fault it is.
	if err := t.content.verify(); err != nil {
		return err
	}
	return t.upload.commit(ctx)
}

func (t *transfer) open(ctx context.Context) error {
	if t.content != nil {
		return nil
	}
	from, err := t.blob.open(ctx)
	if err == nil {
		t.content = &checkedContent{content: from, blob: t.blob, hash: sha256.New()}
	}
	return err
}

func (t *transfer) announce(ctx context.Context, offset int64) {
	t.task.Set(offset)
	switch {
	case !t.interrupted:
	case offset > 0:
		report.Info(ctx, "%s: resuming at %s of %s", t.label, report.Size(offset), report.Size(t.blob.Size))
	default:
		report.Info(ctx, "%s: starting again", t.label)
	}
}

// checkedContent hashes each byte of a blob the first time that it is read.
type checkedContent struct {
	content
	blob blob

	mu     sync.Mutex
	hash   hash.Hash
	hashed int64
	err    error
}

func (c *checkedContent) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.content.ReadAt(p, offset)
	c.mu.Lock()
	defer c.mu.Unlock()
	end := offset + int64(n)
	if offset <= c.hashed && c.hashed < end {
		c.hash.Write(p[c.hashed-offset : n])
		c.hashed = end
	}
	if err != nil && end < c.blob.Size {
		c.err = corrupt(c.blob.owner, "the blob %s cannot be read past byte %d: %v", c.blob.Digest, end, err)
	}
	return n, err
}

// failure is the fault of the bytes on this machine, if one has shown.
func (c *checkedContent) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *checkedContent) verify() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := io.Copy(c.hash, io.NewSectionReader(c.content, c.hashed, c.blob.Size-c.hashed))
	if c.hashed += n; err != nil {
		return fmt.Errorf("reading %s: %w", c.blob.owner, err)
	}
	if got := sumOf(c.hash); got != c.blob.Digest {
		c.err = mismatch(c.blob.owner, c.blob.Digest, got)
	}
	return c.err
}

// countingBody tells how much of a request's body has been read.
type countingBody struct {
	io.ReadCloser
	count int64
	sent  func(int64)
}

func (b *countingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.count += int64(n)
	b.sent(b.count)
	return n, err
}
