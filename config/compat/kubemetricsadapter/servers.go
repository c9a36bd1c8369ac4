package kubemetricsadapter

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	promconfig "github.com/prometheus/common/config"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/internal/kubesource"
)

// DefaultServer names the backend that --prometheus-server makes.
const DefaultServer = "prometheus-server"

// Servers are what kube-metrics-adapter's flags say about Prometheus.
type Servers struct {
	URL, TokenFile string
	// Additional and AdditionalTokenFiles go by alias.
	Additional, AdditionalTokenFiles map[string]string
}

// Backends returns a backend for each server, or the first mistake in the flags.
func (s Servers) Backends() ([]config.BackendDeclaration, error) {
	var all []config.BackendDeclaration
	add := func(flag, name, url, tokenFile string) error {
		settings := &prometheus.Settings{URL: url}
		if tokenFile != "" {
			settings.HTTP = new(promconfig.DefaultHTTPClientConfig)
			settings.HTTP.Authorization = &promconfig.Authorization{CredentialsFile: tokenFile}
		}
		if problems := settings.Validate(); len(problems) > 0 {
			return fmt.Errorf("%s: %s", flag, problems[0].Message)
		}
		all = append(all, config.BackendDeclaration{
			Spec: config.BackendSpec{Name: name, Prometheus: settings}, Place: config.Place{Origin: flag}, Rank: config.Imported,
		})
		return nil
	}
	if s.URL != "" || s.TokenFile != "" {
		if err := add("--prometheus-server", DefaultServer, s.URL, s.TokenFile); err != nil {
			return nil, err
		}
	}
	aliases := slices.Concat(slices.Collect(maps.Keys(s.Additional)), slices.Collect(maps.Keys(s.AdditionalTokenFiles)))
	for _, alias := range slices.Compact(slices.Sorted(slices.Values(aliases))) {
		if alias == "" || alias == DefaultServer {
			return nil, fmt.Errorf("--additional-prometheus-server: %q cannot be an alias; choose another", alias)
		}
		if err := add("--additional-prometheus-server "+alias, alias, s.Additional[alias], s.AdditionalTokenFiles[alias]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// SameServer reports whether two URLs lead to one Prometheus, whatever credentials they hold.
func SameServer(a, b string) bool {
	first, second := &prometheus.Settings{URL: a}, &prometheus.Settings{URL: b}
	_, firstParameters, _ := strings.Cut(a, "?")
	_, secondParameters, _ := strings.Cut(b, "?")
	return len(first.Validate()) == 0 && firstParameters == secondParameters &&
		strings.TrimRight(first.Address(), "/") == strings.TrimRight(second.Address(), "/")
}

// offered returns the backends that a namespace's annotations may choose, and the default among them,
// which may be nil. They are only those that the administrator has meant for it: the default, those
// of the flags, and those whose tenants block admits the namespace. Any other may be the
// administrator's own unconfined way to the same data.
func (s Servers) offered(list []*config.Backend, namespace string) (offered []*config.Backend, usual *config.Backend) {
	additional := func(b *config.Backend) bool { return s.Additional[b.Name] != "" }
	usual = kubesource.DefaultBackend(slices.DeleteFunc(slices.Clone(list), additional), collector, namespace)
	if i := slices.IndexFunc(list, func(b *config.Backend) bool { return s.URL != "" && b.Name == DefaultServer }); i >= 0 {
		usual = list[i]
	}
	return slices.DeleteFunc(append([]*config.Backend{usual}, list...), func(b *config.Backend) bool {
		if b != nil && b.Tenants != nil {
			return !b.Tenants.Admits(namespace)
		}
		return b == nil || b != usual && !additional(b)
	}), usual
}

// Unconfined returns a backend that any HPA's annotations could read without restriction, or nil.
func (s Servers) Unconfined(list []*config.Backend) *config.Backend {
	offered, _ := s.offered(list, "")
	for _, b := range offered {
		if b.Tenants == nil && b.Kind == collector && len(b.Problems) == 0 {
			return b
		}
	}
	return nil
}

// choose finds a query's backend.
func (s Servers) choose(list []*config.Backend, namespace string, q Query) (*config.Backend, error) {
	offered, usual := s.offered(list, namespace)
	for _, b := range offered {
		settings, fits := b.Settings.(*prometheus.Settings)
		switch {
		case q.Server != "" && (!fits || !SameServer(q.Server, settings.URL)):
		case q.Server == "" && (q.Alias == "" && b != usual || q.Alias != "" && q.Alias != b.Name):
		case !fits || len(b.Problems) > 0:
			return nil, fmt.Errorf("backend %s is faulty, or is no Prometheus; ask the administrator to mend it", message.Quote(b.Name))
		default:
			return b, nil
		}
	}
	const fix = "remove the annotation, or ask the administrator to add it with --additional-prometheus-server"
	switch {
	case q.Server != "":
		// The URL is not repeated, since it may hold a password.
		return nil, errors.New("prometheus-server: no server with that URL is open to this namespace; " + fix)
	case q.Alias != "":
		return nil, fmt.Errorf("prometheus-server-alias: no server named %s is open to this namespace; %s", message.Quote(q.Alias), fix)
	}
	return nil, errors.New("no Prometheus server is open to this namespace; ask the administrator to set --prometheus-server, or to list the namespace under a backend's tenants.namespaces")
}
