package diag_test

import (
	"testing"

	"github.com/firstgo-dev/firstgo/internal/diag"
)

func TestMask(t *testing.T) {
	var secrets diag.Secrets
	for _, value := range []string{"", "1", "1234", `p@ss "word"`, "hunter2", `a"b&c<d>e`, "hunter2-and-more", "-----BEGIN-----\nkeymaterial\n-----END-----"} {
		secrets.Add(value)
	}
	for text, want := range map[string]string{
		`"a\"b&c<d>e"`:             `"****"`,
		"1 to add":                 "1 to add",
		"pin=1234, 1234":           "pin=****, ****",
		"sha256:ab1234cd":          "sha256:ab1234cd",
		`{"p":"p@ss \"word\""}`:    `{"p":"****"}`,
		"?p=p%40ss+%22word%22":     "?p=****",
		"xhunter2-and-more":        "x****",
		"line 2 is keymaterial ok": "line 2 is **** ok",
	} {
		if got := secrets.Mask(text); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestSuggest(t *testing.T) {
	known := []string{"cluster", "service"}
	for name, want := range map[string]string{"clustr": "did you mean cluster?", "SERVICE": "did you mean service?", "image": "known: cluster, service"} {
		if got := diag.Suggest(name, known); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", name, got, want)
		}
	}
}
