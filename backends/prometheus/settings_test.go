package prometheus

import (
	"strings"
	"testing"

	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"

	"github.com/plumbline/plumbline/backends"
)

func TestValidate(t *testing.T) {
	const url = "http://prometheus:9090"
	token := &config.HTTPClientConfig{BearerToken: "hunter22"}
	tests := []struct {
		name     string
		settings Settings
		want     string
	}{
		{"a plain URL", Settings{URL: url}, "[]"},
		{"a prefix, parameters, a token and a method in lower case", Settings{URL: url + "/thanos/?dedup=true", HTTP: token, Method: "get"}, "[]"},
		{"no URL", Settings{}, "[url] a url is required"},
		{"no scheme", Settings{URL: "prometheus:9090"}, "[url] this is not an http or https URL"},
		{"a malformed URL", Settings{URL: "http://me:hunter22@prom:port"}, "[url] this is not"},
		{"the endpoint in place of the base", Settings{URL: url + "/api/v1/query"}, "end it before /api/v1"},
		{"an unknown method", Settings{URL: url, Method: "PUT"}, "[method]"},
		{"two kinds of credentials", Settings{URL: url, HTTP: &config.HTTPClientConfig{BearerToken: "hunter22", BasicAuth: &config.BasicAuth{}}}, "[http] at most one of"},
		{"a certificate without its key", Settings{URL: url, HTTP: &config.HTTPClientConfig{TLSConfig: config.TLSConfig{CertFile: "c"}}}, "[http] tls_config"},
		{"sigv4 beside a token", Settings{URL: url, HTTP: token, SigV4: &sigv4.SigV4Config{}}, "[sigv4] sigv4 sets"},
		{"two clouds", Settings{URL: url, Azure: &Azure{}, Google: &Google{}}, "[google] google sets"},
		{"azure beside a URL's user", Settings{URL: "http://me:hunter22@prom", Azure: &Azure{}}, "[azure] azure sets"},
		{"azure beside headers", Settings{URL: url, Azure: &Azure{}, HTTP: &config.HTTPClientConfig{HTTPHeaders: &config.Headers{}}}, "[]"},
		{"an authority without a scheme", Settings{URL: url, Azure: &Azure{AuthorityHost: "login.example"}}, "[azure authorityHost]"},
		{"half a key pair", Settings{URL: url, SigV4: &sigv4.SigV4Config{AccessKey: "a"}}, "[sigv4] must provide"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := listed(tt.settings.Validate()); !strings.Contains(got, tt.want) || strings.Contains(got, "hunter22") {
				t.Errorf("got %s, want %s and no secret", got, tt.want)
			}
		})
	}
	if token.BearerToken == "" {
		t.Error("Validate changed the settings")
	}
}

func TestAddressHoldsNoSecret(t *testing.T) {
	settings := Settings{URL: "https://me:hunter22@prometheus/thanos?token=hunter22#hunter22"}
	if got, want := settings.Address(), "https://prometheus/thanos"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestQuotingTheServer(t *testing.T) {
	settings := &Settings{URL: "http://prometheus?key=hunter22&dedup=true"}
	c := newClient(settings, backends.Env{})
	c.rememberUnwatchedSecrets()
	c.redactor.AddHeader("Authorization", []string{"Bearer s3cr3t-t0ken"})
	tests := []struct {
		name, said string
		confined   bool
		want       string
	}{
		{name: "plain words stay", said: "true: container_memory_working_set_bytes_total exceeds 50000 series",
			want: "true: container_memory_working_set_bytes_total exceeds 50000 series"},
		{name: "configured secrets go", said: "bad key hunter22 or s3cr3t-t0ken", want: "bad key ... or ..."},
		{name: "only the first line is shown", said: "a\x1b[2Jb\nstack trace", want: "a [2Jb"},
		{name: "a team reads the engine's words", said: "many-to-many matching not allowed", confined: true, want: "many-to-many matching not allowed"},
		{name: "but nothing about stores", said: `no answer from store {tenant="bank"}`, confined: true, want: "(its words are not shown to teams)"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := c.quote(tt.said, tt.confined); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
