package test

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/firstgo-dev/firstgo/internal/document"
	"github.com/firstgo-dev/firstgo/test/harness"
)

func TestSchemaIsCurrent(t *testing.T) {
	broken := harness.WriteFiles(t, t.TempDir(), map[string]string{"firstgo.yaml": "{"})
	if firstgo(t, 0, broken, harness.Environ(t, harness.ClosedEndpoint), "schema").stdout != fileText(t, checkout, "firstgo.schema.json") {
		t.Error("run: go run ./cmd/firstgo schema > firstgo.schema.json")
	}
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(checkout, "firstgo.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		node, err := document.Parse("firstgo.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(document.JSON(node)))
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(value)
	}
	examples, _ := filepath.Glob(filepath.Join(checkout, "examples", "*", "firstgo.yaml"))
	if len(examples) == 0 {
		t.Fatal("no example has a firstgo.yaml")
	}
	for _, example := range examples {
		if err := validate(fileText(t, example)); err != nil {
			t.Errorf("%s: %v", example, err)
		}
	}

	cases := map[string]int{
		regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(fileText(t, checkout, "docs/configuration.md"))[1]: 0,
	}
	for text, status := range map[string]int{
		"units:": 0,
		"units: {é: {sam: {parameters: {A: [1, 2]}, tags: {n: 1}}}}":                                                           0,
		"environments: {dev: }\nunits: {a: {sam: , environments: {dev: {check: {url: 'https://x.example', timeout: 1m30s}}}}}": 0,
		"units: {a: {sam: {}, check: {url: 'https://x.example', timeout: soon}}}":                                              2,
		"units: {a: {sam: {stak: x}}}":                                   2,
		"units: {a: {sam: {}, terraform: {dir: x}}}":                     2,
		"units: {a: {needs: []}}":                                        2,
		"units: {a.b: {sam: {}}}":                                        2,
		"units: {a: {terraform: {dir: x, tool: pulumi}}}":                2,
		"units: {a: {ecs: {cluster: c, service: s, rollback: perhaps}}}": 2,
		"stat: s3://x": 2,
	} {
		cases["version: 1\n"+text] = status
	}
	env := harness.Environ(t, harness.ClosedEndpoint)
	for text, status := range cases {
		firstgo(t, status, harness.WriteFiles(t, t.TempDir(), map[string]string{"firstgo.yaml": text}), env, "units")
		if err := validate(text); (err == nil) != (status == 0) {
			t.Errorf("%s\nfirstgo exits with %d, and the schema says: %v", text, status, err)
		}
	}
}

func TestEveryKeyIsInTheManual(t *testing.T) {
	schema, err := document.Load(filepath.Join(checkout, "firstgo.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	var manual string
	pages, _ := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	for _, page := range pages {
		manual += fileText(t, page)
	}
	for node := range document.Walk(schema) {
		for _, key := range document.Keys(document.Get(node, "properties")) {
			if !strings.Contains(manual, "`"+key+"`") && !strings.Contains(manual, "`"+key+":") {
				t.Errorf("the manual lacks `%s`", key)
			}
		}
	}
}
