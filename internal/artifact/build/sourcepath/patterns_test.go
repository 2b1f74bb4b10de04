package sourcepath

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/firstgo-dev/firstgo/test/harness"
)

const pythonFullmatch = `
import json, re, sys, warnings
warnings.simplefilter("ignore")
def verdict(expression, names):
    try:
        return [bool(re.fullmatch(expression, name)) for name in names]
    except (re.error, OverflowError):
        return None
given = json.load(sys.stdin)
json.dump([verdict(e, given["Names"]) for e in given["Expressions"]], sys.stdout)
`

func TestPatternsAgreeWithPython(t *testing.T) {
	names := []string{"", "a", "b", "aa", "ab", "aba", "A", "a/b", "a.py", "a/", "é", "éa", "1", "٣", "_", "-", "]", "[", "^", ":", "a{", "a b", "🚀", "a]", "{,}"}
	supported := []string{
		`.*\.py`, `(?!a/).*`, `.*(?<!\.py)`, `(a)b\1`, `(?P<x>a)(b)(?P=x)`, `(?P<x>a)(b)\1`, `a{,2}`, `\w+\Z`, `(?i)a`, `[[:alpha:]]`,
		`[]a]`, `[^]a]`, `[a-]`, `[\w-]+`, `\_`, `\é`, `\d`, `.\b.`, `[\x41-\x61]`, `\u00e9`, `a|b`, `[🚀]`, `[a-z-[b]]`, `^a$`,
	}
	parts := strings.Fields(`a a b é . .* \. / * + ? *? {2} {,2} {1,} { } , | ( ) ( ) (?: (?! (?<= (?P<x> (?P=x) \1 [ ] [ ] [^ - : ^ $ \w \W \d \s \b \Z \] \-`)
	expressions, random := supported, rand.New(rand.NewPCG(3, 4))
	for range 6000 {
		var expression string
		for range 1 + random.IntN(6) {
			expression += parts[random.IntN(len(parts))]
		}
		expressions = append(expressions, expression)
	}
	given, _ := json.Marshal(struct{ Names, Expressions []string }{names, expressions})
	python := exec.Command(harness.Need(t, "python3"), "-c", pythonFullmatch)
	python.Stdin = bytes.NewReader(given)
	output, err := python.Output()
	var verdicts [][]bool
	if err != nil || json.Unmarshal(output, &verdicts) != nil {
		t.Fatalf("python: %v", err)
	}
	for i, expression := range expressions {
		ours, err := compilePython(expression)
		if err != nil && i < len(supported) {
			t.Errorf("%s is refused: %v", expression, err)
		} else if err != nil {
			continue
		}
		for n, want := range verdicts[i] {
			if got, _ := ours.MatchString(names[n]); got != want {
				t.Errorf("%s on %q: %v, and Python says %v", expression, names[n], got, want)
				break
			}
		}
	}
}

// plain matches the rules that Go's regexp reads as Python does.
var plain = regexp.MustCompile(`^!?(?:[a-z/|]|(?:[a-z.]|\\\.|\([a-z|/]*\))[*+?]?)*$`)

func FuzzPatterns(f *testing.F) {
	f.Add("!.*\n.*\\.py", "a/b.py")
	f.Add("!tests/.*", "tests/unit/a")
	f.Add("!tests/", "tests/a")
	f.Add("!a/|b.*", "a/x")
	f.Add("!a/(?!keep).*", "a/keep")
	f.Add("!a/\\.*", "a/b")
	f.Add("!a/.*\na/keep", "a/keep")
	f.Add("a)|(b", "a")
	f.Add("[\\", "(?P<")
	f.Fuzz(func(t *testing.T, text, name string) {
		texts := strings.Split(text, "\n")
		rules, err := compilePatterns("source_path", texts)
		if err != nil || len(text) > 60 || len(name) > 16 || strings.Contains(name, "\n") {
			return
		}
		kept, err := rules.keeps(name)
		if err != nil {
			return
		}
		for i := range len(name) {
			if dropped, _ := rules.dropsAllIn(name[:i+1]); dropped && kept && name[i] == '/' {
				t.Fatalf("%s is kept, but its folder %s is not read", name, name[:i+1])
			}
		}
		want := true
		for _, rule := range texts {
			if !plain.MatchString(rule) {
				return
			} else if regexp.MustCompile(`^(?:` + strings.TrimPrefix(rule, "!") + `)$`).MatchString(name) {
				want = !strings.HasPrefix(rule, "!")
			}
		}
		if kept != want {
			t.Fatalf("kept is %v", kept)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`["src", {"path": "a", "pip_requirements": true, "patterns": "!.*\n a"}]`)
	f.Add(`{"commands": ["cd x", ":zip 'a b' \"c\\\\\" "], "path": null}`)
	f.Fuzz(func(t *testing.T, text string) {
		items, err := parse(json.RawMessage(text), "python3.13")
		if err == nil && len(items) == 0 {
			t.Fatal("neither items nor an error")
		}
		for _, it := range items {
			if it.path == "" && it.steps == nil && it.installs == nil {
				t.Fatalf("%s would do nothing", it.label)
			}
		}
	})
}
