package report

import (
	"regexp"
	"sync"
)

var secretName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)secret|passw|token|credential|(api|private|access)_?key`)
})

// LooksSecret reports whether a variable's name suggests that its value is a secret.
func LooksSecret(name string) bool { return secretName().MatchString(name) }
