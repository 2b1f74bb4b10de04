package project

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// Fault says why the check could never pass, or returns "". It quotes no value, since one may be secret.
func (c Check) Fault() string { return c.fault(func(string) bool { return false }) }

// fault passes over each value that is pending, and so not yet what it will be.
func (c Check) fault(pending func(text string) bool) string {
	address, err := url.Parse(c.URL)
	switch web := err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Host != ""; {
	case c.Lambda == "" && !web && !pending(c.URL):
		return "url: expected one that starts with http:// or https://"
	case c.Timeout < 0:
		return "timeout must not be negative"
	case c.Status != 0 && (c.Status < 200 || c.Status > 599):
		return "status must be from 200 to 599"
	case c.Payload != "" && !json.Valid([]byte(c.Payload)) && !pending(c.Payload):
		return "payload is not JSON"
	}
	for name, value := range c.Headers {
		if !regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$").MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Sprintf("the header %q has a character that HTTP does not allow in its name or its value", name)
		}
	}
	return ""
}
