package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"time"

	"github.com/firstgo-dev/firstgo/internal/report"
)

var errMounted = errors.New("the registry already has the blob")

// commitPatience is how long a registry may take over a blob's last step, in which it may read or copy it all.
func commitPatience(stall time.Duration, size int64) time.Duration {
	const bytesPerSecond = 20 << 20
	return 2*stall + time.Duration(size/bytesPerSecond)*time.Second
}

// drainPatience is how long a slow link may take to deliver a small blob, which
// vanishes at once into buffers where no progress can be seen.
func drainPatience(size int64) time.Duration {
	const buffered, bytesPerSecond = 1 << 20, 40_000
	return time.Duration(min(size, buffered)) * time.Second / bytesPerSecond
}

// transfer takes one blob to a repository.
type transfer struct {
	blob        blob
	to          repository
	upload      upload
	host, label string

	task    *report.Task
	content *content
	checked bool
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
			return cmp.Or(t.stillReadable(), err)
		}
	}
	// The registry checks the digest now, but cannot say whose fault a mismatch is.
	if err := t.upload.commit(ctx); err != nil {
		return cmp.Or(t.check(ctx), err)
	}
	return nil
}

func (t *transfer) open(ctx context.Context) error {
	if t.content != nil {
		return nil
	}
	from, err := t.blob.open(ctx)
	if err != nil {
		return err
	}
	t.content = &from
	// Hashing a large blob here too would take more time than sending it does on a fast link.
	if t.blob.Size <= firstChunk {
		return t.check(ctx)
	}
	return nil
}

// stillReadable tells a file that was cut short in mid-upload from a fault of the network.
func (t *transfer) stillReadable() error {
	if n, err := t.content.ReadAt(make([]byte, 1), t.blob.Size-1); n == 0 {
		return corrupt(t.blob.owner, "the blob %s can no longer be read: %v", t.blob.Digest, err)
	}
	return nil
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

// check reads the blob through, to tell whether the fault of a failed upload is on this machine.
func (t *transfer) check(ctx context.Context) error {
	if t.checked {
		return nil
	}
	t.checked = true
	return t.blob.copyChecked(ctx, io.Discard, *t.content)
}

// copyChecked copies the blob's content, and fails if that is not what its digest says.
func (b blob) copyChecked(ctx context.Context, to io.Writer, from content) error {
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), interruptible{ctx, io.NewSectionReader(from, 0, b.Size)}); err != nil {
		return err
	}
	if got := sumOf(sum); got != b.Digest {
		return mismatch(b.owner, b.Digest, got)
	}
	return nil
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
