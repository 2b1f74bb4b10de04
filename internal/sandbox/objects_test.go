package sandbox_test

import (
	"crypto/sha256"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/firstgo-dev/firstgo/internal/sandbox/s3sim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

func (s *scene) get(key string) string {
	out := must(s.s3.GetObject(s.ctx, &s3.GetObjectInput{Bucket: new("code"), Key: &key, ChecksumMode: s3types.ChecksumModeEnabled}))
	defer out.Body.Close()
	return string(must(io.ReadAll(out.Body)))
}

func TestChecksumsAreVerified(t *testing.T) {
	play(t, func(s *scene) {
		const key = "a b/ü+%.zip"
		for _, algorithm := range []s3types.ChecksumAlgorithm{"CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256"} { // sent as trailers
			must(s.s3.PutObject(s.ctx, &s3.PutObjectInput{Bucket: new("code"), Key: new(key), Body: strings.NewReader("content"), ChecksumAlgorithm: algorithm}))
			s.equal(s.get(key), "content")
		}
		head := &s3.HeadObjectInput{Bucket: new("code"), Key: new(key)}
		s.equal(must(s.s3.HeadObject(s.ctx, head)).ChecksumSHA256, nil)
		head.ChecksumMode = s3types.ChecksumModeEnabled
		s.equal(*must(s.s3.HeadObject(s.ctx, head)).ChecksumSHA256, sha([]byte("content")))
		s.has(failure(s.s3.PutObject(s.ctx, &s3.PutObjectInput{Bucket: new("code"), Key: new(key), Body: strings.NewReader("other"), ChecksumSHA256: new(sha(nil))})), "BadDigest")

		must(s.s3.CopyObject(s.ctx, &s3.CopyObjectInput{Bucket: new("code"), Key: new("copy"), CopySource: new("code/" + url.PathEscape(key))}))
		s.equal(s.get("copy"), "content")
		part := must(s.s3.GetObject(s.ctx, &s3.GetObjectInput{Bucket: new("code"), Key: new(key), Range: new("bytes=3-")}))
		s.equal(string(must(io.ReadAll(part.Body))), "tent")
	})
}

func TestConditionalWrites(t *testing.T) {
	play(t, func(s *scene) {
		put := func(content string, match, noneMatch *string) (*s3.PutObjectOutput, error) {
			return s.s3.PutObject(s.ctx, &s3.PutObjectInput{Bucket: new("code"), Key: new("lock"), Body: strings.NewReader(content), IfMatch: match, IfNoneMatch: noneMatch})
		}
		s.has(failure(put("a", new(`"x"`), nil)), "NoSuchKey")
		first := must(put("a", nil, new("*"))).ETag
		s.has(failure(put("b", nil, new("*"))), "PreconditionFailed")
		second := must(put("b", first, nil)).ETag
		s.has(failure(put("c", first, nil)), "PreconditionFailed")
		remove := &s3.DeleteObjectInput{Bucket: new("code"), Key: new("lock"), IfMatch: first}
		s.has(failure(s.s3.DeleteObject(s.ctx, remove)), "PreconditionFailed")
		s.equal(s.get("lock"), "b")
		remove.IfMatch = second
		must(s.s3.DeleteObject(s.ctx, remove))
		must(put("d", nil, new("*")))
	})
}

func TestMultipartUploads(t *testing.T) {
	play(t, func(s *scene) {
		bucket, key := new("code"), new("big")
		upload := func(contents ...string) (*s3.CompleteMultipartUploadOutput, error) {
			id := must(s.s3.CreateMultipartUpload(s.ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key, ChecksumAlgorithm: "SHA256"})).UploadId
			var parts []s3types.CompletedPart
			for i, content := range contents {
				number := new(int32(i + 1))
				out := must(s.s3.UploadPart(s.ctx, &s3.UploadPartInput{Bucket: bucket, Key: key, UploadId: id, PartNumber: number, Body: strings.NewReader(content), ChecksumAlgorithm: "SHA256"}))
				parts = append(parts, s3types.CompletedPart{PartNumber: number, ETag: out.ETag, ChecksumSHA256: out.ChecksumSHA256})
			}
			return s.s3.CompleteMultipartUpload(s.ctx, &s3.CompleteMultipartUploadInput{Bucket: bucket, Key: key, UploadId: id, MultipartUpload: &s3types.CompletedMultipartUpload{Parts: parts}})
		}
		s.has(failure(upload("small", "tail")), "EntityTooSmall")
		head := strings.Repeat("x", 5<<20)
		first, second := sha256.Sum256([]byte(head)), sha256.Sum256([]byte("tail"))
		s.equal(*must(upload(head, "tail")).ChecksumSHA256, sha(append(first[:], second[:]...))+"-2")
		s.equal(s.get("big") == head+"tail", true)
		s.With(func(scope sim.Scope) { s.equal(len(s3sim.Find(scope, "code").Uploads), 1) })
	})
}

func TestListingsPageAndGroup(t *testing.T) {
	play(t, func(s *scene) {
		for _, key := range []string{"p/a", "p/b/1", "p/b/2", "p/c", "q"} {
			s.put(key, "")
		}
		var names []string
		in := &s3.ListObjectsV2Input{Bucket: new("code"), Prefix: new("p/"), Delimiter: new("/"), MaxKeys: new(int32(1))}
		for pages := s3.NewListObjectsV2Paginator(s.s3, in); pages.HasMorePages(); {
			page := must(pages.NextPage(s.ctx))
			for _, object := range page.Contents {
				names = append(names, *object.Key)
			}
			for _, folder := range page.CommonPrefixes {
				names = append(names, *folder.Prefix)
			}
		}
		s.equal(names, "[p/a p/b/ p/c]")
	})
}

func TestBucketsHaveAnOwnerAndARegion(t *testing.T) {
	play(t, func(s *scene) {
		user := s3.NewFromConfig(s.Config())
		head := &s3.HeadObjectInput{Bucket: new("code"), Key: new("absent"), ExpectedBucketOwner: new(sim.DefaultAccount)}
		s.has(failure(user.HeadObject(s.ctx, head)), "NotFound")
		s.Deny("s3:ListBucket")
		s.has(failure(user.HeadObject(s.ctx, head)), "Forbidden")
		head.ExpectedBucketOwner = new("999999999999")
		s.has(failure(s.s3.HeadObject(s.ctx, head)), "Forbidden")

		ireland := func(o *s3.Options) { o.Region = "eu-west-1" }
		s.has(failure(s.s3.GetObject(s.ctx, &s3.GetObjectInput{Bucket: new("code"), Key: new("k")}, ireland)), "PermanentRedirect")
		s.has(failure(s.s3.CreateBucket(s.ctx, &s3.CreateBucketInput{Bucket: new("new")}, ireland)), "IllegalLocationConstraintException")
		s.has(failure(s.s3.GetObject(s.ctx, &s3.GetObjectInput{Bucket: new("absent"), Key: new("k")})), "NoSuchBucket")
	})
}

func TestAMissingBucketIsProvidedOnceAndAnnounced(t *testing.T) {
	var told []string
	s := open(t, sim.Options{Provide: func(what string) { told = append(told, what) }})
	s.put("a", "1")
	s.put("b", "2")
	s.equal(told, "[the bucket code]")
}
