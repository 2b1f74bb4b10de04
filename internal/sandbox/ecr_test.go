package sandbox_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/ecrsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness/imagetest"
)

func wantECRError[E error](t *testing.T, err error) E {
	t.Helper()
	refusal, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got %v, want a %T", err, refusal)
	}
	return refusal
}

func TestECRHoldsPartsToItsRules(t *testing.T) {
	api, name := ecr.NewFromConfig(sandbox.Start(t, sim.Options{}).Config()), aws.String("app")
	if _, err := api.CreateRepository(t.Context(), &ecr.CreateRepositoryInput{RepositoryName: name}); err != nil {
		t.Fatal(err)
	}
	var id *string
	begin := func() {
		out, err := api.InitiateLayerUpload(t.Context(), &ecr.InitiateLayerUploadInput{RepositoryName: name})
		if err != nil {
			t.Fatal(err)
		}
		id = out.UploadId
	}
	send := func(first, last int64, part string) error {
		_, err := api.UploadLayerPart(t.Context(), &ecr.UploadLayerPartInput{RepositoryName: name, UploadId: id, PartFirstByte: &first, PartLastByte: &last, LayerPartBlob: []byte(part)})
		return err
	}
	complete := func(whole string) error {
		_, err := api.CompleteLayerUpload(t.Context(), &ecr.CompleteLayerUploadInput{RepositoryName: name, UploadId: id, LayerDigests: []string{imagetest.Digest([]byte(whole))}})
		return err
	}

	begin()
	_ = wantECRError[*types.EmptyUploadException](t, complete(""))
	_ = wantECRError[*types.InvalidLayerPartException](t, send(0, 3, "abc"))
	if err := errors.Join(send(0, 2, "abc"), send(3, 5, "def")); err != nil {
		t.Fatal(err)
	}
	if last := *wantECRError[*types.InvalidLayerPartException](t, send(3, 5, "def")).LastValidByteReceived; last != 5 {
		t.Errorf("the last valid byte is %d", last)
	}
	_ = wantECRError[*types.LayerPartTooSmallException](t, complete("abcdef"))

	begin()
	_ = wantECRError[*types.InvalidLayerException](t, errors.Join(send(0, 2, "abc"), complete("abd")))
	if err := complete("abc"); err != nil {
		t.Fatal(err)
	}
	_ = wantECRError[*types.UploadNotFoundException](t, complete("abc"))
	begin()
	_ = wantECRError[*types.LayerAlreadyExistsException](t, errors.Join(send(0, 2, "abc"), complete("abc")))
}

func TestECRHoldsManifestsAndTagsToItsRules(t *testing.T) {
	box, name := sandbox.Start(t, sim.Options{}), aws.String("app")
	api := ecr.NewFromConfig(box.Config())
	if _, err := api.CreateRepository(t.Context(), &ecr.CreateRepositoryInput{
		RepositoryName: name, ImageTagMutability: types.ImageTagMutabilityImmutableWithExclusion,
		ImageTagMutabilityExclusionFilters: []types.ImageTagMutabilityExclusionFilter{{FilterType: "WILDCARD", Filter: aws.String("dev-*")}},
	}); err != nil {
		t.Fatal(err)
	}
	var first string
	box.With(func(s sim.Scope) {
		first, _ = ecrsim.Put(s, "app", "v1", "amd64")
		_, _ = ecrsim.Put(s, "app", "v2", "arm64")
		_, _ = ecrsim.Put(s, "app", "dev-1", "arm64")
	})
	found, err := api.BatchGetImage(t.Context(), &ecr.BatchGetImageInput{RepositoryName: name, ImageIds: []types.ImageIdentifier{{ImageTag: aws.String("v1")}, {ImageTag: aws.String("v3")}}})
	if err != nil || len(found.Images) != 1 || found.Failures[0].FailureCode != types.ImageFailureCodeImageNotFound {
		t.Fatalf("got %+v, %v", found, err)
	}
	put := func(tag, manifest string) error {
		_, err := api.PutImage(t.Context(), &ecr.PutImageInput{RepositoryName: name, ImageTag: &tag, ImageManifest: &manifest})
		return err
	}
	v1, absent := *found.Images[0].ImageManifest, imagetest.NewLayout(imagetest.Random(imagetest.Spec{}), imagetest.Random(imagetest.Spec{Architecture: "arm64"}))
	_ = wantECRError[*types.ImageAlreadyExistsException](t, put("v1", v1))
	_ = wantECRError[*types.ImageTagAlreadyExistsException](t, put("v2", v1))
	_ = wantECRError[*types.LayersNotFoundException](t, put("v3", absent.Files[imagetest.BlobPath(absent.Members["amd64"])]))
	_ = wantECRError[*types.ReferencedImagesNotFoundException](t, put("v3", absent.Files[imagetest.BlobPath(absent.Digest)]))
	if err := put("dev-1", v1); err != nil {
		t.Fatal(err)
	}
	box.With(func(s sim.Scope) {
		if pulled, err := ecrsim.Pull(s, ecrsim.URI(s, "app")+":dev-1", "amd64"); err != nil || pulled.Digest != first || pulled.Architecture != "amd64" {
			t.Errorf("got %+v, %v", pulled, err)
		}
	})
	described, err := api.DescribeImages(t.Context(), &ecr.DescribeImagesInput{RepositoryName: name, ImageIds: []types.ImageIdentifier{{ImageDigest: &first}}})
	if err != nil || !slices.Equal(described.ImageDetails[0].ImageTags, []string{"dev-1", "v1"}) {
		t.Errorf("got %+v, %v", described, err)
	}
	_, err = api.DeleteRepository(t.Context(), &ecr.DeleteRepositoryInput{RepositoryName: name})
	_ = wantECRError[*types.RepositoryNotEmptyException](t, err)
}
