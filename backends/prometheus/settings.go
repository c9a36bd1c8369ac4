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
	if s.SigV4 != nil {
		if err := s.SigV4.Validate(); err != nil {
			problem("sigv4", "%v", err)
		}
		if authorizes || hasUser {
			problem("sigv4", "sigv4 sets the Authorization header itself; remove the other credentials")
		}
	}
	return problems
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
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Hostname() == "" {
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
