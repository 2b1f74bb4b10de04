// Package imagebuild makes container images: from a Dockerfile through docker,
// podman or buildah, and from a Go package with none of them. A build ends in a
// source that package image opens.
package imagebuild

import (
	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
	"github.com/firstgo-dev/firstgo/internal/artifact/image"
)

// Builder builds images into its client's cache. It is safe for concurrent use.
type Builder struct {
	images *image.Client
	area   cache.Area
}

// New returns a builder. It does no I/O.
func New(images *image.Client) *Builder {
	return &Builder{images: images, area: images.Cache().Area("images")}
}
