package prometheus

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/prometheus/common/config"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

var _ backends.Settings = (*Settings)(nil)

// Validate implements backends.Settings. Its messages never quote the URL, which may hold secrets.
func (s *Settings) Validate() []backends.Problem {
	var problems []backends.Problem
	problem := func(key, format string, args ...any) {
		problems = append(problems, backends.Problem{Path: []string{key}, Message: fmt.Sprintf(format, args...)})
	}
	base, wrong := s.base()
	if wrong != "" {
		problem("url", "%s", wrong)
	}
	if method := strings.ToUpper(s.Method); method != "" && method != http.MethodGet && method != http.MethodPost {
		problem("method", "%q is not a method of the query API; write GET or POST", message.Clip(s.Method, 40))
	}
	client := s.httpConfig()
	if err := client.Validate(); err != nil {
		problem("http", "%v", err)
	} else if err := client.TLSConfig.Validate(); err != nil {
		problem("http", "tls_config: %v", err)
	}
	authorizes := client.BasicAuth != nil || client.Authorization != nil || client.OAuth2 != nil
	hasUser := base != nil && base.User != nil
	if authorizes && hasUser {
		problem("url", "the URL has a user, and http has credentials too; keep one of them")
	}
	for _, key := range s.identityKeys() {
		if authorizes || hasUser {
			problem(key, "%s sets the Authorization header itself; remove the other credentials", key)
		}
		authorizes = true
	}
	if s.SigV4 != nil {
		if err := s.SigV4.Validate(); err != nil {
			problem("sigv4", "%v", err)
		}
	}
	if s.Azure != nil && s.Azure.AuthorityHost != "" {
		if u, err := url.Parse(s.Azure.AuthorityHost); err != nil || !isHTTP(u) || u.User != nil || u.RawQuery != "" {
			problems = append(problems, backends.Problem{Path: []string{"azure", "authorityHost"},
				Message: "this is not an http or https URL without a user or a query; write one such as " + azureAuthority})
		}
	}
	return problems
}

// identityKeys lists the blocks that name an identity in some cloud.
func (s *Settings) identityKeys() []string {
	var keys []string
	if s.SigV4 != nil {
		keys = append(keys, "sigv4")
	}
	if s.Azure != nil {
		keys = append(keys, "azure")
	}
	if s.Google != nil {
		keys = append(keys, "google")
	}
	return keys
}

// fixDenied is the advice when credentials cannot be had, or are refused.
func (s *Settings) fixDenied() string {
	switch {
	case s.Azure != nil:
		return `label the adapter's pod azure.workload.identity/use: "true", federate the identity with its service account, and give it the role Monitoring Data Reader`
	case s.Google != nil:
		return "check the adapter's workload identity or google.credentialsFile, and give it roles/monitoring.viewer"
	}
	return "check the credentials under the backend's http, sigv4, azure or google"
}

// SetDirectory resolves the relative paths of secret files against dir.
func (s *Settings) SetDirectory(dir string) {
	s.HTTP.SetDirectory(dir)
	if s.Azure != nil {
		s.Azure.TokenFile = config.JoinDir(dir, s.Azure.TokenFile)
	}
	if s.Google != nil {
		s.Google.CredentialsFile = config.JoinDir(dir, s.Google.CredentialsFile)
	}
}

// Address implements backends.Settings.
func (s *Settings) Address() string {
	base, wrong := s.base()
	if wrong != "" {
		return "(invalid URL)"
	}
	return (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path, RawPath: base.RawPath}).String()
}

// base parses the URL, or says what is wrong with it.
func (s *Settings) base() (base *url.URL, wrong string) {
	const example = "such as http://prometheus.monitoring:9090"
	raw := strings.TrimSpace(s.URL)
	if raw == "" {
		return nil, "a url is required, " + example
	}
	base, err := url.Parse(raw)
	if err != nil || !isHTTP(base) {
		return nil, "this is not an http or https URL; write one " + example
	}
	if _, err := url.ParseQuery(base.RawQuery); err != nil {
		return nil, "the URL's query parameters are malformed; percent-encode them"
	}
	if path := strings.TrimRight(base.Path, "/"); strings.HasSuffix(path, "/api/v1/query") || strings.HasSuffix(path, "/api/v1/query_range") {
		return nil, "the URL names the query endpoint; end it before /api/v1"
	}
	return base, ""
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// httpConfig returns a copy that may be validated, which changes it.
func (s *Settings) httpConfig() config.HTTPClientConfig {
	if s.HTTP == nil {
		return config.DefaultHTTPClientConfig
	}
	client := *s.HTTP
	if client.Authorization != nil {
		client.Authorization = new(*client.Authorization)
	}
	return client
}
