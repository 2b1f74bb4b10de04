package image

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/firstgo-dev/firstgo/internal/cloud"
)

// defaultPartSize is within every limit that AWS documents, for when it names no size.
const defaultPartSize = 10 << 20

// ecrUpload is the upload of one blob through ECR's layer API. ECR cannot be
// asked how far an upload has got: it says so when it refuses a part.
type ecrUpload struct {
	repo *ecrRepository
	blob blob
	// id is empty before an upload has begun, or once it is lost.
	id       string
	partSize int64
	next     int64
}

func (r *ecrRepository) upload(b blob) upload { return &ecrUpload{repo: r, blob: b} }

func (u *ecrUpload) locate(ctx context.Context) (int64, error) {
	if u.id != "" {
		return u.next, nil
	}
	out, err := u.repo.api.InitiateLayerUpload(cloud.Once(ctx), &ecr.InitiateLayerUploadInput{RegistryId: &u.repo.account, RepositoryName: &u.repo.name.Path})
	if err != nil {
		return 0, u.repo.explain(err)
	}
	u.id, u.partSize, u.next = aws.ToString(out.UploadId), cmp.Or(aws.ToInt64(out.PartSize), defaultPartSize), 0
	return 0, nil
}

func (u *ecrUpload) send(ctx context.Context, from io.ReaderAt, offset int64, sent func(int64)) (int64, error) {
	size := min(u.partSize, u.blob.Size-offset)
	ctx = cloud.Progress(ctx, func(encoded int64) { sent(encoded / 4 * 3) })
	out, err := u.repo.api.UploadLayerPart(cloud.Once(ctx), &ecr.UploadLayerPartInput{
		RegistryId: &u.repo.account, RepositoryName: &u.repo.name.Path, UploadId: &u.id,
		PartFirstByte: &offset, PartLastByte: aws.Int64(offset + size - 1), LayerPartBlob: placeholder,
	}, streamPart(io.NewSectionReader(from, offset, size)))

	if invalid, ok := errors.AsType[*types.InvalidLayerPartException](err); ok {
		// The part had arrived, and only its reply was lost. 0 may mean no byte or one.
		if last := aws.ToInt64(invalid.LastValidByteReceived); last >= max(offset, 1) && last < u.blob.Size {
			u.next = last + 1
			return u.next, nil
		}
		return 0, u.abandon(err)
	}
	switch {
	case cloud.Code(err) == "UploadNotFoundException":
		return 0, u.abandon(err)
	case err != nil:
		return 0, u.repo.explain(err)
	case out.LastByteReceived != nil && *out.LastByteReceived < offset+size-1:
		return 0, u.abandon(fmt.Errorf("ECR counts %d bytes where %d were sent", *out.LastByteReceived+1, offset+size))
	}
	u.next = offset + size
	return u.next, nil
}

// abandon has the next attempt start the blob again.
func (u *ecrUpload) abandon(cause error) error {
	u.id = ""
	return &fault{error: awsFault{cause}}
}

func (u *ecrUpload) commit(ctx context.Context) error {
	_, err := u.repo.api.CompleteLayerUpload(cloud.SlowReply(cloud.Once(ctx), commitPatience(u.repo.stall, u.blob.Size)), &ecr.CompleteLayerUploadInput{
		RegistryId: &u.repo.account, RepositoryName: &u.repo.name.Path, UploadId: &u.id, LayerDigests: []string{u.blob.Digest},
	})
	switch cloud.Code(err) {
	case "LayerAlreadyExistsException":
		return nil
	case "UploadNotFoundException", "InvalidLayerException", "LayerPartTooSmallException": // the last if ECR had kept only some of a part
		return u.abandon(err)
	}
	return u.repo.explain(err)
}

// placeholder stands for a part's bytes while the SDK writes the request.
var placeholder = []byte("the bytes of the part")

// streamPart has the request read its part from disk as it goes. The SDK would
// hold the part in memory several times over, as bytes, as base64 and as JSON.
func streamPart(part *io.SectionReader) func(*ecr.Options) {
	swap := middleware.SerializeMiddlewareFunc("stream part", func(ctx context.Context, in middleware.SerializeInput, next middleware.SerializeHandler) (out middleware.SerializeOutput, metadata middleware.Metadata, err error) {
		request := in.Request.(*smithyhttp.Request)
		written, err := io.ReadAll(request.GetStream())
		if err != nil {
			return out, metadata, err
		}
		before, after, found := bytes.Cut(written, base64.StdEncoding.AppendEncode(nil, placeholder))
		if !found {
			return out, metadata, errors.New("the AWS SDK no longer writes a layer's part as base64")
		}
		body := &partBody{before, part, after}
		request.ContentLength = body.size()
		if in.Request, err = request.SetStream(io.NewSectionReader(body, 0, body.size())); err != nil {
			return out, metadata, err
		}
		return next.HandleSerialize(ctx, in)
	})
	return func(o *ecr.Options) {
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error { return stack.Serialize.Add(swap, middleware.After) })
	}
}

// partBody is a request whose middle is a part in base64.
type partBody struct {
	before []byte
	part   *io.SectionReader
	after  []byte
}

func (b *partBody) encodedSize() int64 { return (b.part.Size() + 2) / 3 * 4 }

func (b *partBody) size() int64 { return int64(len(b.before)+len(b.after)) + b.encodedSize() }

func (b *partBody) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		switch at := offset + int64(n) - int64(len(b.before)); {
		case at < 0:
			n += copy(p[n:], b.before[int64(len(b.before))+at:])
		case at < b.encodedSize():
			// Each 4 characters stand for 3 bytes, and a read may start or end among them.
			var plain [12 << 10]byte
			var encoded [16 << 10]byte
			start := at / 4 * 3
			size := min(int64(len(plain)), int64(len(p)-n)/4*3+6, b.part.Size()-start)
			if got, err := b.part.ReadAt(plain[:size], start); int64(got) < size {
				return n, cmp.Or(err, io.ErrUnexpectedEOF)
			}
			n += copy(p[n:], base64.StdEncoding.AppendEncode(encoded[:0], plain[:size])[at%4:])
		case at-b.encodedSize() < int64(len(b.after)):
			n += copy(p[n:], b.after[at-b.encodedSize():])
		default:
			return n, io.EOF
		}
	}
	return n, nil
}
