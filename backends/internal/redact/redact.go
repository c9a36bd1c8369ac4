// Package redact makes a server's words and network errors fit for an HPA's status: short, the same
// on every poll, and without any credential that was sent.
package redact

import (
	"context"
	"encoding/base64"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/plumbline/plumbline/backends/message"
)

const (
	omitted = "..."
	// maxSecrets is how many distinct secrets a Redactor remembers. The least recently sent goes first.
	maxSecrets = 128
	// Secrets are searched in maxSearched bytes of a text and patterns in maxMatched of the rest, so
	// that no cut falls within a secret in the maxShown bytes that remain.
	maxSearched, maxMatched, maxShown = 64 << 10, 4 << 10, 260
)

var (
	// publicHeader matches the headers that HTTP and the AWS SDK add. Any other may be a credential.
	publicHeader = regexp.MustCompile(`(?i)^(:.*|host|user-agent|referer|connection|transfer-encoding|accept(-encoding)?|` +
		`content-(type|length|encoding)|smithy-protocol|amz-sdk-.*|x-amzn-(query-mode|trace-id)|x-amz-(date|target|content-sha256))$`)

	requestID = regexp.MustCompile(`(?i)[(,]?\s*\b(request|trace|correlation)[ _-]?id[=: ]+[\w-]+\)?`)

	// variable matches what changes from call to call, and what has the form of somebody's secret.
	variable = regexp.MustCompile(strings.Join([]string{
		`(?i:\b(bearer|basic) [\w.~+/=-]{12,})`,
		`\beyJ[\w.-]{12,}`,                                          // a JSON web token
		`[\w+/=-]{100,}`,                                            // an encoded message
		`\?[\w%.\[\]-]+=[^\s"']*`,                                   // a URL's parameters
		`[^\s/@:"]+:[^\s/@"]+@`,                                     // a URL's user
		`\[?[\w.:]+\]?:\d+->\[?[\w.:]+\]?:\d+`,                      // a connection
		`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(Z|[+-]\d\d:\d\d)?`, // a time
		`\b\d{8}T\d{6}Z`,                                            // a time, as AWS signs it
		`\b\d{10}(\d{3})*(\.\d+)?\b`,                                // a Unix time, but no AWS account
		`\b\d+\.\d+ ?(ms|µs|s|seconds)\b`,                           // a duration
		`(?i:\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)`,        // a UUID
		`(?i:\b[0-9a-f]{16,}\b)`,                                    // a digest or signature
	}, "|"))

	// longWord is a token if it has a digit. Otherwise it may be the name of a CloudWatch metric.
	longWord = regexp.MustCompile(`\b[A-Za-z0-9+=]{32,}`)
)

// Redactor remembers the credentials that one backend has sent, rotated ones too. The zero value is
// ready, and safe for concurrent use.
type Redactor struct {
	mu sync.Mutex
	// secrets has the most recently sent last.
	secrets []secret
}

// Watch returns a context whose HTTP requests report their headers to r as they are written, which
// is after every RoundTripper has added its own.
func (r *Redactor) Watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaderField: r.AddHeader})
}

// AddHeader remembers whatever may be secret in a request's header.
func (r *Redactor) AddHeader(name string, values []string) {
	for _, value := range values {
		if strings.HasSuffix(strings.ToLower(name), "authorization") {
			r.addAuthorization(value)
		} else if !publicHeader.MatchString(name) {
			r.addWithParts(value)
		}
	}
}

func (r *Redactor) addAuthorization(value string) {
	scheme, credentials, found := strings.Cut(value, " ")
	switch {
	case !found:
		r.Add(value)
	case scheme == "AWS4-HMAC-SHA256":
		// The signature is new on each call, and has the form of a digest.
		key, _, _ := strings.Cut(strings.TrimPrefix(credentials, "Credential="), "/")
		r.Add(key)
	case strings.EqualFold(scheme, "Basic"):
		decoded, _ := base64.StdEncoding.DecodeString(credentials)
		user, password, _ := strings.Cut(string(decoded), ":")
		r.AddLogin(user, password)
		r.Add(credentials)
	default:
		r.addWithParts(credentials)
	}
}

// addWithParts also adds the longer parts of a value such as a list of cookies.
func (r *Redactor) addWithParts(value string) {
	const shortestPart = 8
	r.Add(value)
	for part := range strings.FieldsFuncSeq(value, func(c rune) bool { return strings.ContainsRune(` ,;:=|"`, c) }) {
		if len(part) >= shortestPart {
			r.Add(part)
		}
	}
}

// Add remembers secrets that Watch does not see, such as those in a URL or a body.
func (r *Redactor) Add(secrets ...string) {
	const shortest = 3
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, text := range secrets {
		if len(text) < shortest || text == "true" || text == "false" {
			continue
		}
		if i := slices.IndexFunc(r.secrets, func(s secret) bool { return s.text == text }); i >= 0 {
			r.secrets = slices.Delete(append(r.secrets, r.secrets[i]), i, i+1)
		} else {
			r.secrets = append(r.secrets[max(len(r.secrets)+1-maxSecrets, 0):], newSecret(text))
		}
	}
}

// AddLogin remembers a user and password, also as basic authentication encodes them.
func (r *Redactor) AddLogin(user, password string) {
	r.Add(user, password, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

// AddURL remembers the user, password and parameter values of a URL, which may be nil.
func (r *Redactor) AddURL(u *url.URL) {
	if u == nil {
		return
	}
	if u.User != nil {
		password, _ := u.User.Password()
		r.AddLogin(u.User.Username(), password)
	}
	for _, values := range u.Query() {
		r.Add(values...)
	}
}

// Quote returns foreign text as a message may show it.
func (r *Redactor) Quote(text string) string {
	r.mu.Lock()
	secrets := slices.Clone(r.secrets)
	r.mu.Unlock()
	return Stable(withoutSecrets(text[:min(len(text), maxSearched)], secrets))
}

// Stable is Quote for text that cannot echo a request, such as a status code.
func Stable(text string) string {
	text = requestID.ReplaceAllString(text[:min(len(text), maxMatched)], "")
	text = variable.ReplaceAllString(text, omitted)
	text = longWord.ReplaceAllStringFunc(text, func(word string) string {
		if strings.ContainsAny(word, "0123456789") {
			return omitted
		}
		return word
	})
	text = message.Clip(text, maxShown)
	if strings.HasSuffix(text, omitted) {
		return text
	}
	return strings.TrimRight(text, ". ")
}
