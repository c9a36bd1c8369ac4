// Package prometheus reads Prometheus, and servers that speak its query API.
package prometheus

import (
	"github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"

	"github.com/plumbline/plumbline/backends"
)

// Settings is a backend's prometheus block.
type Settings struct {
	// URL keeps its path prefix and its query parameters.
	URL string `yaml:"url"`
	// Timeout bounds one call. Zero means five seconds.
	Timeout backends.Duration `yaml:"timeout,omitempty"`
	// Method is GET or POST. Empty means POST, and GET where that is refused.
	Method string                   `yaml:"method,omitempty"`
	HTTP   *config.HTTPClientConfig `yaml:"http,omitempty"`
	SigV4  *sigv4.SigV4Config       `yaml:"sigv4,omitempty"`
	Azure  *Azure                   `yaml:"azure,omitempty" blank:"refused"`
	Google *Google                  `yaml:"google,omitempty" blank:"refused"`
}

// Azure signs in with Microsoft Entra Workload ID. An empty field is taken from the variables that
// Azure's webhook sets on the pod.
type Azure struct {
	ClientID      string `yaml:"clientId,omitempty"`
	TenantID      string `yaml:"tenantId,omitempty"`
	TokenFile     string `yaml:"tokenFile,omitempty"`
	AuthorityHost string `yaml:"authorityHost,omitempty"`
	// Scope is empty for that of the public cloud's managed Prometheus.
	Scope string `yaml:"scope,omitempty"`
}

// Google signs in to Google Cloud.
type Google struct {
	// CredentialsFile is empty for Application Default Credentials, which on GKE are the pod's
	// workload identity.
	CredentialsFile string `yaml:"credentialsFile,omitempty"`
}

// Spec is a metric's prometheus block.
type Spec struct {
	Query string `yaml:"query"`
	// Filters are the label keys that an HPA's selector may add as matchers.
	Filters []string `yaml:"filters,omitempty"`
	// ValidIf is a query that must return something.
	ValidIf string `yaml:"validIf,omitempty"`
	// Verbatim sends the queries as written, placeholders aside, so they need not be PromQL.
	Verbatim bool `yaml:"verbatim,omitempty"`
}
