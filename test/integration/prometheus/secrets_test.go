package prometheus_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/test/memnet"
)

// These have no form that gives them away as secrets, and characters that every encoding changes.
const (
	firstSecret  = `kiwi/7&"mango`
	secondSecret = `pear+3<lemon>`
)

// echo refuses each request, and quotes what it has been sent so far.
type echo struct {
	pick   func(*http.Request) string
	encode func(string) string

	mu   sync.Mutex
	seen []string
}

func (e *echo) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if picked := e.encode(e.pick(r)); !strings.Contains(strings.Join(e.seen, " "), picked) {
		e.seen = append(e.seen, picked)
	}
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = fmt.Fprintf(w, "refused %s today", strings.Join(e.seen, " and "))
}

func headerOf(name string) func(*http.Request) string {
	return func(r *http.Request) string {
		value := r.Header.Get(name)
		return value[strings.LastIndex(value, " ")+1:]
	}
}

func password(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	return r.FormValue("client_secret")
}

func TestEchoedCredentialsAreRedacted(t *testing.T) {
	type settings = prometheus.Settings
	type httpConfig = config.HTTPClientConfig
	header := func(h config.Header) settings {
		return settings{HTTP: &httpConfig{HTTPHeaders: &config.Headers{Headers: map[string]config.Header{"X-Api-Key": h}}}}
	}
	basic := func(file string) settings {
		return settings{HTTP: &httpConfig{BasicAuth: &config.BasicAuth{Username: "me", PasswordFile: file}}}
	}
	oauth := func(file string) settings {
		return settings{HTTP: &httpConfig{OAuth2: &config.OAuth2{ClientID: "me", ClientSecretFile: file, TokenURL: memnet.URL + "/token"}}}
	}
	credentials := []struct {
		name     string
		settings func(file string) settings
		pick     func(*http.Request) string
		// issues makes the token server accept the client, and give it a token made from its secret.
		issues bool
	}{
		{name: "credentials_file", pick: headerOf("Authorization"), settings: func(file string) settings {
			return settings{HTTP: &httpConfig{Authorization: &config.Authorization{CredentialsFile: file}}}
		}},
		{name: "a header's value", pick: headerOf("X-Api-Key"), settings: func(string) settings { return header(config.Header{Values: []string{firstSecret}}) }},
		{name: "a header that looks like the AWS SDK's", pick: headerOf("X-Amzn-Oidc-Accesstoken"), settings: func(string) settings {
			return settings{HTTP: &httpConfig{HTTPHeaders: &config.Headers{Headers: map[string]config.Header{"X-Amzn-Oidc-Accesstoken": {Values: []string{firstSecret}}}}}}
		}},
		{name: "a header's file", pick: headerOf("X-Api-Key"), settings: func(file string) settings { return header(config.Header{Files: []string{file}}) }},
		{name: "password_file", pick: password, settings: basic},
		{name: "basic auth in base64", pick: headerOf("Authorization"), settings: basic},
		{name: "the URL's user in base64", pick: headerOf("Authorization"), settings: func(string) settings {
			return settings{URL: "http://" + url.UserPassword("me", firstSecret).String() + "@127.0.0.1:1"}
		}},
		{name: "client_secret_file", pick: password, settings: oauth},
		{name: "client_secret_file in base64", pick: headerOf("Authorization"), settings: oauth},
		{name: "an OAuth2 token", pick: headerOf("Authorization"), settings: oauth, issues: true},
		{name: "a proxy's password", pick: headerOf("Proxy-Authorization"), settings: func(string) settings {
			proxy := &url.URL{Scheme: "http", Host: "127.0.0.1:2", User: url.UserPassword("me", firstSecret)}
			return settings{HTTP: &httpConfig{ProxyConfig: config.ProxyConfig{ProxyURL: config.URL{URL: proxy}}}}
		}},
		{name: "an AWS session token", pick: headerOf("X-Amz-Security-Token"), settings: func(string) settings {
			return settings{SigV4: &sigv4.SigV4Config{Region: "eu-central-1"}}
		}},
	}
	inJSON := func(text string) string {
		quoted, _ := json.Marshal(text)
		return strings.ReplaceAll(strings.Trim(string(quoted), `"`), "/", `\/`)
	}
	encodings := map[string]func(string) string{
		"as sent":        func(text string) string { return text },
		"URL-encoded":    url.QueryEscape,
		"JSON-escaped":   inJSON,
		"HTML-escaped":   html.EscapeString,
		"escaped thrice": func(text string) string { return inJSON(url.PathEscape(inJSON(text))) },
	}
	missing := filepath.Join(t.TempDir(), "missing")
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_SESSION_TOKEN": firstSecret,
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": missing, "AWS_SHARED_CREDENTIALS_FILE": missing,
	} {
		t.Setenv(name, value)
	}
	for _, c := range credentials {
		for form, encode := range encodings {
			t.Run(c.name+", "+form, func(t *testing.T) {
				file, routes := filepath.Join(t.TempDir(), "secret"), http.NewServeMux()
				routes.Handle("/", &echo{pick: c.pick, encode: encode})
				if c.issues {
					routes.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
						w.Header().Set("Content-Type", "application/json")
						_, _ = io.WriteString(w, `{"access_token":"fig/`+base64.RawURLEncoding.EncodeToString([]byte(password(r)[:6]))+`"}`)
					})
				}
				s := c.settings(file)
				if s.Timeout = backends.Duration(patience); s.URL == "" {
					s.URL = memnet.URL
				}
				backend := connectWith(t, s, routes)
				for _, secret := range []string{firstSecret, secondSecret} {
					writeFile(t, file, secret+"\n")
					said := expect(t, gauge, backend, "BackendDenied", "refused ").Said
					_, quoted, _ := strings.Cut(said, "refused ")
					if quoted, _, _ = strings.Cut(quoted, " today"); strings.Trim(strings.ReplaceAll(quoted, " and ", ""), ".") != "" || quoted == "" {
						t.Errorf("the message is %s", said)
					}
				}
			})
		}
	}
}

func TestEchoInAWarningIsRedacted(t *testing.T) {
	settings := prometheus.Settings{URL: memnet.URL, Timeout: backends.Duration(patience), HTTP: &config.HTTPClientConfig{
		HTTPHeaders: &config.Headers{Headers: map[string]config.Header{"X-Api-Key": {Values: []string{firstSecret}}}},
	}}
	backend := connectWith(t, settings, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, vectorStart+`]},"warnings":[%q]}`, "a store refused "+r.Header.Get("X-Api-Key")+" today")
	}))
	expect(t, gauge, backend, "PartialResult", "a store refused ... today")
}
