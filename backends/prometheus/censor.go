package prometheus

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends/message"
)

// censor makes a server's words fit for an HPA's status: short, the same on every poll, and without
// secrets or another team's data.
type censor struct{ secrets *strings.Replacer }

const omitted = "..."

var (
	// Only the engine's own remarks are sure to speak of nothing but the query and what it selected.
	// Others may name stores, and so their tenants.
	aboutOwnQuery = regexp.MustCompile(`^(PromQL (info|warning): |invalid parameter .query.: |\d+:\d+: parse error|` +
		`found duplicate series for the match group|multiple matches for labels|many-to-many matching|` +
		`vector cannot contain metrics with the same labelset|query processing would load too many samples|query timed out)`)

	// VictoriaMetrics starts by quoting the whole query and the time.
	preamble = regexp.MustCompile(`^error when executing query="(?:[^"\\]|\\.)*" for \([^)]*\): (cannot evaluate "(?:[^"\\]|\\.)*": |cannot execute "(?:[^"\\]|\\.)*": )*`)

	unstableOrSecret = regexp.MustCompile(strings.Join([]string{
		`(?i:\b(bearer|basic) [\w.~+/=-]{12,})`,
		`\?[\w%.\[\]-]+=[^\s"']*`,                                   // a URL's parameters
		`[^\s/@:"]+:[^\s/@"]+@`,                                     // and its user
		`\[?[\w.:]+\]?:\d+->\[?[\w.:]+\]?:\d+`,                      // a connection
		`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(Z|[+-]\d\d:\d\d)?`, // a time
		`\b\d{8}T\d{6}Z`,
		`\b\d{10,}(\.\d+)?\b`,
		`\b\d+\.\d+ ?(ms|µs|s|seconds)\b`,
		`(?i:\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)`, // a request id
		`(?i:\b[0-9a-f]{16,}\b)`,
		`(?i:\b(request|trace)[ _-]?id[=: ]+[\w-]+)`,
		`\b[A-Za-z0-9+=]{32,}`, // a token
	}, "|"))
)

func newCensor(base *url.URL, s *Settings) censor {
	var secrets []string
	if base != nil {
		password, _ := base.User.Password()
		secrets = append(secrets, base.User.Username(), password)
		for _, values := range base.Query() {
			secrets = append(secrets, values...)
		}
	}
	if h := s.HTTP; h != nil {
		secrets = append(secrets, string(h.BearerToken))
		if h.Authorization != nil {
			secrets = append(secrets, string(h.Authorization.Credentials))
		}
		if h.BasicAuth != nil {
			secrets = append(secrets, string(h.BasicAuth.Password))
		}
		if h.OAuth2 != nil {
			secrets = append(secrets, string(h.OAuth2.ClientSecret))
		}
		if h.HTTPHeaders != nil {
			for _, header := range h.HTTPHeaders.Headers {
				for _, secret := range header.Secrets {
					secrets = append(secrets, string(secret))
				}
			}
		}
	}
	// Longest first, since one may hold another. Hiding a word such as "true" would only garble.
	const shortest = 6
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortest {
			pairs = append(pairs, secret, omitted, url.QueryEscape(secret), omitted)
		}
	}
	return censor{secrets: strings.NewReplacer(pairs...)}
}

func (c censor) quote(said string, confined bool) string {
	const mostRead, mostShown = 4096, 240
	said, _, _ = strings.Cut(strings.TrimSpace(said), "\n")
	said = preamble.ReplaceAllString(said, "")
	if confined && said != "" && !aboutOwnQuery.MatchString(said) {
		return "(its words are not shown to teams)"
	}
	said = c.secrets.Replace(said)
	said = unstableOrSecret.ReplaceAllString(said[:min(len(said), mostRead)], omitted)
	return message.Clip(said, mostShown)
}
