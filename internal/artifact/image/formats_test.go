package image

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"runtime"
	"testing"
	"testing/iotest"

	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
	"github.com/firstgo-dev/firstgo/test/harness/imagetest"
)

func prose(size int) []byte {
	var text []byte
	for i := 0; len(text) < size; i++ {
		text = fmt.Appendf(text, "line %d holds %x\n", i%5000, i*i%99991)
	}
	return text[:size]
}

func TestGzipBlocksGivesTheSameOrdinaryStreamOnAnyMachine(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, size := range []int{0, 1, blockSize, 3*blockSize + 17} {
		plain, digests := prose(size), map[string]bool{}
		for _, cores := range []int{1, 4} {
			runtime.GOMAXPROCS(cores)
			var packed bytes.Buffer
			if err := gzipBlocks(t.Context(), &packed, iotest.HalfReader(bytes.NewReader(plain))); err != nil {
				t.Fatal(err)
			}
			digests[digestOf(packed.Bytes())] = true
			unpacked, err := gzip.NewReader(&packed)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(unpacked); err != nil || !bytes.Equal(got, plain) {
				t.Fatalf("%d bytes came back as %d: %v", size, len(got), err)
			}
		}
		// If this changes, so does every image's digest: change compressor with it.
		const golden = "sha256:45c1826b8dcb6bc340a51dc516d96783262a52150f8dca62311303b4a6caa7cf"
		if len(digests) != 1 || size > blockSize && !digests[golden] {
			t.Errorf("%d bytes gave %v", size, digests)
		}
	}
}

func TestPartBodyReadsAsBase64FromAnyOffset(t *testing.T) {
	for _, size := range []int{1, 2, 3, 4, 1000} {
		part := prose(size)
		body := &partBody{[]byte(`{"a":"`), contentOf(part).SectionReader, []byte(`"}`)}
		want := `{"a":"` + base64.StdEncoding.EncodeToString(part) + `"}`
		if err := iotest.TestReader(io.NewSectionReader(body, 0, body.size()), []byte(want)); err != nil {
			t.Errorf("%d bytes: %.200v", size, err)
		}
	}
	part := prose(100_001)
	body, want := &partBody{part: contentOf(part).SectionReader}, base64.StdEncoding.EncodeToString(part)[1:]
	got := make([]byte, len(want))
	if _, err := body.ReadAt(got, 1); err != nil || string(got) != want {
		t.Errorf("a read of more than one piece gave other bytes: %v", err)
	}
}

func TestReferences(t *testing.T) {
	digest := digestOf(nil)
	for text, want := range map[string]string{
		"nginx":                       "docker.io/library/nginx",
		"index.docker.io/team/app:v1": "docker.io/team/app:v1",
		"localhost/app":               "localhost/app",
		"Registry.Test:5000/a/b__c-d": "registry.test:5000/a/b__c-d",
		"[::1]:5000/app:v1@" + digest: "[::1]:5000/app:v1@" + digest,

		"": "", "App": "", "app:": "", "app:-x": "", "app@sha256:12": "", "https://registry.test/app": "", "registry.test/": "",
		"registry.test/a/../b": "", "user:secret@registry.test/app": "", "123456789012.dkr.ecr.us-east-1.amazonaws.com": "",
	} {
		if r, err := ParseReference(text); (err != nil) != (want == "") || err == nil && r.String() != want {
			t.Errorf("%q gave %q, %v", text, r, err)
		}
	}
	for host, want := range map[string]ECRRegistry{
		"dkr.ecr.eu-west-1.amazonaws.com":             {Region: "eu-west-1"},
		"dkr.ecr.cn-north-1.amazonaws.com.cn":         {Region: "cn-north-1"},
		"dkr.ecr-fips.us-gov-west-1.amazonaws.com":    {Region: "us-gov-west-1", FIPS: true},
		"dkr-ecr.us-east-2.on.aws":                    {Region: "us-east-2", DualStack: true},
		"dkr.ecr.us-isob-east-1.sc2s.sgov.gov":        {Region: "us-isob-east-1"},
		"dkr.ecr.eusc-de-east-1.amazonaws.eu":         {Region: "eusc-de-east-1"},
		"dkr.ecr.eu-west-1.amazonaws.com.example.com": {},
	} {
		if want.Region != "" {
			want.Account = "123456789012"
		}
		if got, _ := (Reference{Host: "123456789012." + host}).ECR(); got != want {
			t.Errorf("%s gave %+v", host, got)
		}
	}
}

func TestTheBaselineVariantIsPreferred(t *testing.T) {
	have := []Platform{{"linux", "amd64", "v3"}, {"windows", "amd64", ""}, {"linux", "amd64", ""}, {"linux", "arm64", "v8"}, {"linux", "arm", "v6"}}
	for text, want := range map[string]int{"linux/x86_64": 2, "linux/amd64/v3": 0, "linux/aarch64": 3, "linux/arm": 4, "linux/arm/v7": -1} {
		platform, _ := ParsePlatform(text)
		if got, _ := choose("it", have, platform); got != want {
			t.Errorf("%s chose %d, want %d", text, got, want)
		}
	}
}

func FuzzReference(f *testing.F) {
	f.Add("registry.test:5000/a/b:v1@" + digestOf(nil))
	f.Add("app:latest")
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := ParseReference(text); err == nil {
			if again, err := ParseReference(r.String()); err != nil || again != r {
				t.Errorf("%q gave %+v, and then %+v, %v", text, r, again, err)
			}
		}
	})
}

func FuzzChallenge(f *testing.F) {
	const line = `Bearer realm="https://auth.test/token", service=test,scope="repository:app:pull,push"`
	if got := parseChallenge(line); !maps.Equal(got.parameters, map[string]string{"realm": "https://auth.test/token", "service": "test", "scope": "repository:app:pull,push"}) {
		f.Errorf("got %+v", got)
	}
	f.Add(line)
	f.Fuzz(func(t *testing.T, line string) {
		for _, value := range parseChallenge(line).parameters {
			if !bytes.Contains([]byte(line), []byte(value)) {
				t.Errorf("%q gave %q", line, value)
			}
		}
	})
}

func FuzzArchive(f *testing.F) {
	img := imagetest.Random(imagetest.Spec{Layers: []int{10}})
	f.Add(img.Archive("app:v1"))
	f.Add(imagetest.Tar(imagetest.NewLayout(img).Files))
	c := &Client{shared: &shared{store: newStore(cache.Open(f.TempDir()))}}
	f.Fuzz(func(t *testing.T, data []byte) {
		if a, err := indexArchive("it", contentOf(data).SectionReader); err == nil {
			if found, err := c.imageIn(t.Context(), a, ""); err == nil && !isDigest(found.ID) {
				t.Errorf("got %+v", found)
			}
		}
	})
}
