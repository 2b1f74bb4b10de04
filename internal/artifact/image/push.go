package image

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

// parallelBlobs is how many of an image's blobs are worked on at once.
const parallelBlobs = 6

// errLacksParts is inside a registry's refusal of a manifest whose blobs or members it cannot see.
var errLacksParts = errors.New("the manifest's parts are missing")

// PushOptions says what to push and how to tag it.
type PushOptions struct {
	// Platform, if set, picks one image out of an index and refuses an image built for another.
	Platform Platform
	// Keep adds KeepTag, as every deploy must.
	Keep bool
}

// Pushed is an image that has been read back from its repository.
type Pushed struct {
	// Reference is REPOSITORY@DIGEST.
	Reference Reference
	// Size is that of all its blobs, and SentBytes of those that had to be sent.
	Size, SentBytes int64
	// Wrote is false if the image and its tags were already there.
	Wrote bool
}

// Push puts img in to's repository, under to's tag if it has one. If to has a
// digest, the image must have the same. What is already there is not written again.
func (c *Client) Push(ctx context.Context, img *Image, to Reference, o PushOptions) (Pushed, error) {
	started := time.Now()
	img, err := img.For(ctx, o.Platform)
	if err != nil {
		return Pushed{}, err
	}
	repo, err := c.repository(ctx, to, writing)
	if err != nil {
		return Pushed{}, err
	}
	// Asked before the slow work of assembling, so that a wrong repository or a denial comes at once.
	tagged, err := c.digestAt(ctx, repo, to, to.version())
	if err != nil {
		return Pushed{}, err
	}
	whole, err := img.assemble(ctx)
	if err != nil {
		return Pushed{}, err
	}
	top := whole.manifest
	if to.Digest != "" && to.Digest != top.digest {
		return Pushed{}, diag.Input("digest-mismatch", "%s has the digest %s, not %s", img.Name, top.digest, to.Digest).Then("leave the digest out of the destination")
	}
	manifests, blobs := whole.walk()
	pushed := Pushed{Reference: to.WithDigest(top.digest)}
	for _, b := range blobs {
		pushed.Size += b.Size
	}

	var missing []string
	for _, tag := range tagsFor(to, top.digest, o.Keep) {
		there := tagged
		if version := cmp.Or(tag, top.digest); version != to.version() {
			if there, err = c.digestAt(ctx, repo, to, version); err != nil {
				return Pushed{}, err
			}
		}
		if there != top.digest {
			missing = append(missing, tag)
		}
	}
	if len(missing) == 0 {
		report.Info(ctx, "%s is already in %s", img.Name, to.Repository())
		return pushed, nil
	}

	if pushed.SentBytes, err = c.sendBlobs(ctx, repo, img.Name, to, blobs); err != nil {
		return Pushed{}, err
	}
	for _, member := range manifests[:len(manifests)-1] {
		if err := c.putManifest(ctx, repo, to, member, ""); err != nil {
			return Pushed{}, err
		}
	}
	for _, tag := range missing {
		if err := c.putManifest(ctx, repo, to, top, tag); err != nil {
			return Pushed{}, err
		}
	}
	report.Info(ctx, "pushed %s to %s in %s, and read it back", short(top.digest), to.Repository(), report.Duration(time.Since(started)))
	pushed.Wrote = true
	return pushed, nil
}

// tagsFor lists the tags to set, the user's last since it is the one that others
// act on. With none, it holds "" for a manifest that goes by its digest alone.
func tagsFor(to Reference, digest string, keep bool) []string {
	if !keep || to.Tag == KeepTag(digest) {
		return []string{to.Tag}
	}
	return slices.DeleteFunc([]string{KeepTag(digest), to.Tag}, func(tag string) bool { return tag == "" })
}

// Copy pushes an image from one repository to another, or within one. Its
// digest stays the same, unless o picks it out of an index.
func (c *Client) Copy(ctx context.Context, from, to Reference, o PushOptions) (Pushed, error) {
	img, err := c.openRemote(ctx, from)
	if err != nil {
		return Pushed{}, err
	}
	return c.Push(ctx, img, to, o)
}

// Tag points tag at the image that r names, unless it already does.
func (c *Client) Tag(ctx context.Context, r Reference, tag string) error {
	if err := CheckTag(tag); err != nil {
		return err
	}
	repo, err := c.repository(ctx, r, writing)
	if err != nil {
		return err
	}
	m, err := c.fetchManifest(ctx, repo, r)
	if err != nil {
		return err
	}
	if there, err := c.digestAt(ctx, repo, r, tag); err != nil || there == m.digest {
		return err
	}
	return c.putManifest(ctx, repo, r, m, tag)
}

// digestAt returns the digest of what a tag or digest names, or "" if nothing.
func (c *Client) digestAt(ctx context.Context, repo repository, r Reference, version string) (digest string, err error) {
	_, inECR := r.ECR()
	err = c.call(ctx, r, "looking in "+r.Repository(), func(ctx context.Context) error {
		m, err := repo.manifest(ctx, version)
		switch {
		case errors.Is(err, ErrNoRepository) && inECR: // other registries make a repository on its first push
			return err
		// What cannot be served, such as an archived image, must not stop the push of another. Reading back finds it out if it is this one.
		case errors.Is(err, ErrNotFound) || diag.CodeOf(err) == "image-inaccessible":
			return nil
		case m.digest != "": // even if it is of a kind that cannot be parsed
			digest = m.digest
			return nil
		}
		return err
	})
	return digest, err
}

// lacking returns the blobs that the repository does not have.
func (c *Client) lacking(ctx context.Context, repo repository, r Reference, blobs []blob) ([]blob, error) {
	var there sync.Map
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBlobs)
	for batch := range slices.Chunk(blobs, repo.batchSize()) {
		group.Go(func() error {
			return c.call(ctx, r, "looking for layer "+short(batch[0].Digest), func(ctx context.Context) error {
				found, err := repo.has(ctx, batch...)
				for _, digest := range found {
					there.Store(digest, true)
				}
				return err
			})
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(slices.Clone(blobs), func(b blob) bool {
		_, found := there.Load(b.Digest)
		return found
	}), err
}

func (c *Client) sendBlobs(ctx context.Context, repo repository, name string, to Reference, blobs []blob) (sentBytes int64, err error) {
	total := len(blobs)
	if blobs, err = c.lacking(ctx, repo, to, blobs); err != nil {
		return 0, err
	}
	if len(blobs) == 0 {
		return 0, nil
	}
	// The largest decides when the push ends, so it starts first.
	slices.SortStableFunc(blobs, func(a, b blob) int { return cmp.Compare(b.Size, a.Size) })
	var size int64
	for _, b := range blobs {
		size += b.Size
	}
	report.Info(ctx, "pushing %s to %s: %d of %s, %s", name, to.Repository(), len(blobs), diag.Count(total, "blob"), report.Size(size))

	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBlobs)
	for _, b := range blobs {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			sent, err := c.sendBlob(ctx, repo, to, b)
			if sent {
				mu.Lock()
				defer mu.Unlock()
				sentBytes += b.Size
			}
			return err
		})
	}
	err = group.Wait()
	return sentBytes, err
}

// putManifest writes m, and returns once the registry serves it back.
func (c *Client) putManifest(ctx context.Context, repo repository, r Reference, m manifest, tag string) (err error) {
	target := r.WithDigest(m.digest)
	if tag != "" {
		target = r.WithTag(tag)
	}
	written, tried := false, tag == ""
	defer func() {
		if err == nil {
			c.written.Store(target, true)
			c.written.Store(r.WithDigest(m.digest), true)
			c.written.Store(r.WithTag(""), true)
		}
	}()
	return c.call(ctx, r, "writing the manifest of "+target.String(), func(ctx context.Context) error {
		// After a lost reply the write may have happened, and an immutable tag would refuse a second.
		if tried && !written {
			there, err := repo.manifest(ctx, target.version())
			if err == nil && there.digest == m.digest {
				return nil
			} else if _, passing := errors.AsType[*fault](err); passing {
				return err
			}
		}
		if !written {
			tried = true
			err := repo.putManifest(ctx, m, tag)
			if errors.Is(err, errLacksParts) {
				return wait.Lagging(err)
			} else if err != nil && diag.CodeOf(err) != "tag-immutable" {
				return err
			}
			written = true
			if err != nil {
				return c.sameOrTaken(ctx, repo, target, m, err)
			}
		}
		there, err := repo.manifest(ctx, target.version())
		if err != nil && !errors.Is(err, ErrNotFound) || err == nil && there.digest == m.digest {
			return err
		}
		return wait.Lagging(diag.New("push-unconfirmed", "%s accepted %s, but does not serve it back", r.Host, target).
			With("pushed "+m.digest, "serves "+cmp.Or(there.digest, "nothing")).
			Then("check whether another job pushes the same tag, or the registry rewrites manifests"))
	})
}

// sameOrTaken settles a refusal to move an immutable tag, which is no failure if the tag already holds m.
func (c *Client) sameOrTaken(ctx context.Context, repo repository, target Reference, m manifest, refusal error) error {
	return c.call(ctx, target, "reading "+target.String(), func(ctx context.Context) error {
		there, err := repo.manifest(ctx, target.version())
		switch {
		case errors.Is(err, ErrNotFound):
			return wait.Lagging(refusal)
		case err != nil || there.digest == m.digest:
			return err
		}
		return diag.From(refusal).With("it holds "+there.digest, "this is  "+m.digest)
	})
}
