package image_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
	"github.com/firstgo-dev/firstgo/internal/artifact/image"
	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/ecrsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness/imagetest"
)

const ecrHost = sim.DefaultAccount + ".dkr.ecr.us-east-1.amazonaws.com"

func TestMain(m *testing.M) {
	// No test may find this machine's daemon or registry credentials.
	for _, name := range []string{"HOME", "DOCKER_CONFIG", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "REGISTRY_AUTH_FILE"} {
		os.Setenv(name, filepath.Join(os.DevNull, "none"))
	}
	os.Setenv("DOCKER_HOST", "unix://"+filepath.Join(os.DevNull, "none.sock"))
	os.Exit(m.Run())
}

// world is a client, the sandbox that it talks to, and what it said.
type world struct {
	*image.Client
	t        *testing.T
	ctx      context.Context
	box      *sandbox.Sandbox
	dial     cloud.Dialer
	cacheDir string
	output   lockedBuffer
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// newWorld has the ECR repositories app and other.
func newWorld(t *testing.T, options sim.Options) *world {
	w := &world{t: t, box: sandbox.Start(t, options), cacheDir: t.TempDir()}
	reporter := report.New(report.Plain(&w.output, &w.output), true)
	t.Cleanup(func() { reporter.Close(0, nil) })
	w.ctx, w.dial = report.With(t.Context(), reporter), w.box.Dial
	w.createRepository("app", types.ImageTagMutabilityMutable)
	w.createRepository("other", types.ImageTagMutabilityMutable)
	w.restart(false)
	return w
}

// restart stands for a new run on the same machine.
func (w *world) restart(inSandbox bool) {
	session, kept := cloud.NewSession(cloud.Options{Dial: w.dial}), cache.Open(w.cacheDir)
	client := image.NewClient(image.Options{AWS: session, Cache: kept, Sandbox: inSandbox})
	w.t.Cleanup(func() {
		client.Close()
		session.Close()
		kept.Close(context.Background())
	})
	w.Client = client
}

func (w *world) createRepository(name string, mutability types.ImageTagMutability) {
	must(ecr.NewFromConfig(w.box.Admin()).CreateRepository(w.ctx, &ecr.CreateRepositoryInput{RepositoryName: &name, ImageTagMutability: mutability}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ref(text string) image.Reference { return must(image.ParseReference(text)) }

func (w *world) tryPush(source, to string, o image.PushOptions) (image.Pushed, error) {
	img, err := w.Open(w.ctx, source)
	if err != nil {
		return image.Pushed{}, err
	}
	return w.Push(w.ctx, img, ref(to), o)
}

func (w *world) push(source, to string, o image.PushOptions) image.Pushed {
	w.t.Helper()
	pushed, err := w.tryPush(source, to, o)
	if err != nil {
		w.t.Fatalf("%v\n%v\n%s", err, diag.From(err).Evidence, &w.output)
	}
	return pushed
}

// inECR is what the sandbox itself finds at a reference.
func (w *world) inECR(uri string) (found ecrsim.Image, err error) {
	w.box.With(func(s sim.Scope) { found, err = ecrsim.Pull(s, uri, "amd64") })
	return found, err
}

func (w *world) wantInECR(uri, digest string) {
	w.t.Helper()
	if found, err := w.inECR(uri); err != nil || found.Digest != digest {
		w.t.Fatalf("%s holds %q (%v), want %s", uri, found.Digest, err, digest)
	}
}

func (w *world) wantNoWrites() {
	w.t.Helper()
	for _, call := range w.box.Calls() {
		if name := strings.TrimPrefix(call.Action, "ecr:"); slices.Contains([]string{"InitiateLayerUpload", "UploadLayerPart", "PutImage", "CreateRepository"}, name) {
			w.t.Fatalf("%s was called", name)
		}
	}
}

func (w *world) wantSaid(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(w.output.String(), text) {
			w.t.Errorf("the output lacks %q:\n%s", text, &w.output)
		}
	}
}

func wantCode(t *testing.T, err error, code string, texts ...string) {
	t.Helper()
	if diag.CodeOf(err) != code {
		t.Fatalf("got [%s] %v, want [%s]", diag.CodeOf(err), err, code)
	}
	all := fmt.Sprint(err, diag.From(err).Evidence, diag.From(err).Next)
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("the error lacks %q: %s", text, all)
		}
	}
}

func layoutOf(spec imagetest.Spec) *imagetest.Layout {
	return imagetest.NewLayout(imagetest.Random(spec))
}

func twoPlatforms() *imagetest.Layout {
	return imagetest.NewLayout(imagetest.Random(imagetest.Spec{Architecture: "arm64"}), imagetest.Random(imagetest.Spec{}))
}

// inBubble runs a case on a fake clock.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestASecondPushToECRWritesNothing(t *testing.T) {
	w, layout := newWorld(t, sim.Options{}), layoutOf(imagetest.Spec{})
	source, keep := layout.Write(t), image.PushOptions{Keep: true}
	first := w.push(source, ecrHost+"/app:v1", keep)
	if first.Reference.String() != ecrHost+"/app@"+layout.Digest || !first.Wrote || first.SentBytes != first.Size {
		t.Errorf("the first push gave %+v", first)
	}
	w.wantInECR(ecrHost+"/app:v1", layout.Digest)
	w.wantInECR(ecrHost+"/app:firstgo-"+layout.Digest[7:], layout.Digest)

	w.box.ForgetCalls()
	if second := w.push(source, ecrHost+"/app:v1", keep); second.Wrote || second.Reference != first.Reference {
		t.Errorf("the second push gave %+v", second)
	}
	w.wantNoWrites()

	if retagged := w.push(source, ecrHost+"/app:v2", keep); !retagged.Wrote || retagged.SentBytes != 0 {
		t.Errorf("a push under another tag gave %+v", retagged)
	}
	w.wantInECR(ecrHost+"/app:v2", layout.Digest)
}

func TestAnECRUploadResumesAtThePartThatFailed(t *testing.T) {
	layout := layoutOf(imagetest.Spec{Layers: []int{ecrsim.PartSize + 1000}})
	source := layout.Write(t)
	for _, kind := range []sim.FaultKind{sim.Stall, sim.LostReply} {
		inBubble(t, string(kind), func(t *testing.T) {
			w := newWorld(t, sim.Options{})
			w.box.Inject(sim.Fault{Action: "ecr:UploadLayerPart", Subject: fmt.Sprint(ecrsim.PartSize), Kind: kind})
			w.push(source, ecrHost+"/app:v1", image.PushOptions{})
			w.wantInECR(ecrHost+"/app:v1", layout.Digest)
			// Two parts of the layer, and one of the configuration.
			if writes := w.box.Writes(); writes["ecr:UploadLayerPart"] != 3 || writes["ecr:InitiateLayerUpload"] != 2 {
				t.Errorf("something was sent twice: %v", writes)
			}
			w.wantSaid("resuming at 10.5 MB")
		})
	}
}

func TestALostECRUploadStartsAgain(t *testing.T) {
	for _, fault := range []sim.Fault{
		{Action: "ecr:UploadLayerPart", Err: sim.Errorf("UploadNotFoundException", "expired")},
		{Action: "ecr:UploadLayerPart", Err: sim.Errorf("InvalidLayerPartException", "with no last byte")},
		{Action: "ecr:CompleteLayerUpload", Err: sim.Errorf("InvalidLayerException", "a part was taken twice")},
	} {
		inBubble(t, fault.Err.Code, func(t *testing.T) {
			w, layout := newWorld(t, sim.Options{}), layoutOf(imagetest.Spec{})
			w.box.Inject(fault)
			w.push(layout.Write(t), ecrHost+"/app:v1", image.PushOptions{})
			w.wantInECR(ecrHost+"/app:v1", layout.Digest)
			if got := w.box.Writes()["ecr:InitiateLayerUpload"]; got != 4 {
				t.Errorf("%d uploads were begun for 3 blobs, want 4", got)
			}
		})
	}
}

func TestPushesAndCopiesSurviveSeededFaults(t *testing.T) {
	layout := twoPlatforms()
	source := layout.Write(t)
	for seed := range 40 {
		inBubble(t, fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, sim.Options{Seed: fmt.Sprint(seed)})
			w.createRepository("frozen", types.ImageTagMutabilityImmutable)
			pushed := w.push(source, ecrHost+"/frozen:v1", image.PushOptions{Keep: true})
			w.wantInECR(ecrHost+"/frozen:v1", layout.Digest)
			// At once, while reads may still lag behind the push.
			w.push(pushed.Reference.String(), w.mustEnsure("promoted").String(), image.PushOptions{Keep: true, Platform: image.Linux("arm64")})
			w.wantInECR(ecrHost+"/promoted:"+image.KeepTag(layout.Members["arm64"]), layout.Members["arm64"])
		})
	}
}

func (w *world) mustEnsure(name string) image.Reference { return must(w.EnsureRepository(w.ctx, name)) }

func TestAnECRThatNeverAnswersEndsInAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, img := newWorld(t, sim.Options{}), imagetest.Random(imagetest.Spec{Layers: []int{100}})
		w.box.Inject(sim.Fault{Action: "ecr:CompleteLayerUpload", Subject: imagetest.Digest(imagetest.Gzip(img.Layers[0])), Kind: sim.Stall, Times: sim.Always})
		started := time.Now()
		_, err := w.tryPush(imagetest.NewLayout(img).Write(t), ecrHost+"/app:v1", image.PushOptions{})
		wantCode(t, err, "registry-stalled", ecrHost, "layer "+imagetest.Digest(imagetest.Gzip(img.Layers[0]))[7:19])
		if took := time.Since(started); took > 5*time.Minute || !errors.Is(err, image.ErrUnreachable) {
			t.Errorf("gave up after %s, with %#v", took, err)
		}
		if _, err := w.inECR(ecrHost + "/app:v1"); err == nil {
			t.Error("the tag was set")
		}
	})
}

func TestECRRefusalsAreToldApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, first := newWorld(t, sim.Options{}), layoutOf(imagetest.Spec{})
		source := first.Write(t)

		_, err := w.tryPush(source, ecrHost+"/absent:v1", image.PushOptions{})
		wantCode(t, err, "no-repository", "create-repository --region us-east-1 --repository-name absent")
		_, err = w.Resolve(w.ctx, ref(ecrHost+"/app:absent"))
		if wantCode(t, err, "image-not-found"); !errors.Is(err, image.ErrNotFound) || errors.Is(err, image.ErrNoRepository) {
			t.Errorf("a missing tag gave %#v", err)
		}

		w.createRepository("frozen", types.ImageTagMutabilityImmutable)
		w.push(source, ecrHost+"/frozen:v1", image.PushOptions{})
		_, err = w.tryPush(layoutOf(imagetest.Spec{Seed: "second"}).Write(t), ecrHost+"/frozen:v1", image.PushOptions{})
		wantCode(t, err, "tag-immutable", "it holds "+first.Digest)

		w.box.Deny("ecr:InitiateLayerUpload", "ecr:GetDownloadUrlForLayer")
		_, err = w.tryPush(source, ecrHost+"/app:v1", image.PushOptions{})
		if wantCode(t, err, "access-denied", "InitiateLayerUpload"); !errors.Is(err, image.ErrDenied) {
			t.Errorf("a denial gave %#v", err)
		}
		w.cacheDir = t.TempDir()
		w.restart(false)
		if resolved := must(w.Resolve(w.ctx, ref(ecrHost+"/frozen:v1"))); resolved.Reference.Digest != first.Digest || resolved.Images[0].Platform != (image.Platform{}) {
			t.Errorf("without leave to read layers, Resolve gave %+v", resolved)
		}
	})
}

func TestOnePlatformIsPickedOutOfAnIndex(t *testing.T) {
	w, layout := newWorld(t, sim.Options{}), twoPlatforms()
	source := layout.Write(t)
	if got := fmt.Sprint(must(w.Open(w.ctx, source)).Platforms); got != "[linux/arm64 linux/amd64]" {
		t.Errorf("the platforms are %s", got)
	}
	_, err := w.tryPush(source, ecrHost+"/app", image.PushOptions{Platform: image.Linux("s390x")})
	wantCode(t, err, "wrong-platform", "linux/arm64, linux/amd64")
	_, err = w.tryPush(layoutOf(imagetest.Spec{Architecture: "arm64"}).Write(t), ecrHost+"/app", image.PushOptions{Platform: image.Linux("x86_64")})
	wantCode(t, err, "wrong-platform", "built for linux/arm64, not linux/amd64")
	w.wantNoWrites()

	pushed := w.push(source, ecrHost+"/app", image.PushOptions{Platform: image.Linux("X86_64")})
	if found := must(w.inECR(pushed.Reference.String())); found.IsIndex || found.Digest != layout.Members["amd64"] {
		t.Errorf("ECR holds %+v", found)
	}

	w.push(source, ecrHost+"/app:all", image.PushOptions{})
	resolved := must(w.Resolve(w.ctx, ref(ecrHost+"/app:all")))
	if want := []string{layout.Digest, layout.Members["arm64"], layout.Members["amd64"]}; !slices.Equal(resolved.Digests(), want) {
		t.Errorf("the digests are %v, want %v", resolved.Digests(), want)
	}
	if got := must(resolved.For(image.Linux("arm64"))).Digest; got != layout.Members["arm64"] {
		t.Errorf("arm64 is %s", got)
	}
}

func TestTheHostChoosesTheRegionAndAccount(t *testing.T) {
	const far = "210987654321.dkr.ecr.eu-west-1.amazonaws.com/app"
	w, layout := newWorld(t, sim.Options{}), layoutOf(imagetest.Spec{})
	w.box.With(func(s sim.Scope) { must(ecrsim.Put(s.In("210987654321", "eu-west-1"), "app", "old", "amd64")) })
	pushed := w.push(layout.Write(t), ecrHost+"/app", image.PushOptions{})
	copied := must(w.Copy(w.ctx, pushed.Reference, ref(far), image.PushOptions{}))
	if err := w.Tag(w.ctx, copied.Reference, "old"); err != nil {
		t.Fatal(err)
	}
	w.wantInECR(far+":old", layout.Digest)

	w.box.ForgetCalls()
	if err := w.Tag(w.ctx, copied.Reference, "old"); err != nil {
		t.Fatal(err)
	}
	w.wantNoWrites()
}

func TestARepositoryIsCreatedOnlyWhenAskedFor(t *testing.T) {
	synctest.Test(t, testARepositoryIsCreatedOnlyWhenAskedFor)
}

func testARepositoryIsCreatedOnlyWhenAskedFor(t *testing.T) {
	w := newWorld(t, sim.Options{})
	if _, err := w.FindRepository(w.ctx, "shop/api"); !errors.Is(err, image.ErrNoRepository) {
		t.Fatalf("got %v", err)
	}
	w.wantNoWrites()
	for range 2 {
		if got := w.mustEnsure("shop/api").String(); got != ecrHost+"/shop/api" {
			t.Errorf("got %s", got)
		}
	}
	if got := w.box.Writes()["ecr:CreateRepository"]; got != 1 {
		t.Errorf("created %d times", got)
	}
}

func TestAnImageThatExpiredIsPushedAgain(t *testing.T) {
	w, layout := newWorld(t, sim.Options{}), layoutOf(imagetest.Spec{})
	source := layout.Write(t)
	w.push(source, ecrHost+"/app", image.PushOptions{Keep: true})
	must(ecr.NewFromConfig(w.box.Admin()).BatchDeleteImage(w.ctx, &ecr.BatchDeleteImageInput{
		RepositoryName: aws.String("app"), ImageIds: []types.ImageIdentifier{{ImageDigest: &layout.Digest}},
	}))
	w.push(source, ecrHost+"/app", image.PushOptions{Keep: true})
	w.wantInECR(ecrHost+"/app@"+layout.Digest, layout.Digest)
}

func TestAnArchivedImageDoesNotStopThePushOfAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, sim.Options{})
		w.box.Mount("api.ecr.us-east-1.amazonaws.com", http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
			body := must(io.ReadAll(request.Body))
			if strings.HasSuffix(request.Header.Get("X-Amz-Target"), "BatchGetImage") && bytes.Contains(body, []byte(`"latest"`)) {
				_, _ = io.WriteString(reply, `{"failures": [{"failureCode": "ImageInaccessible", "failureReason": "archived"}]}`)
				return
			}
			request.Host, request.Body = "ecr.us-east-1.amazonaws.com", io.NopCloser(bytes.NewReader(body))
			w.box.ServeHTTP(reply, request)
		}))
		_, err := w.Resolve(w.ctx, ref(ecrHost+"/app"))
		wantCode(t, err, "image-inaccessible")
		pushed := w.push(layoutOf(imagetest.Spec{}).Write(t), ecrHost+"/app", image.PushOptions{Keep: true})
		w.wantInECR(pushed.Reference.String(), pushed.Reference.Digest)
	})
}
