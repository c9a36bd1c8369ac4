package convert

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	promconfig "github.com/prometheus/common/config"

	"github.com/plumbline/plumbline/config"
)

// What is not known to be plain is taken for a secret.
var (
	// plainParameters are those of Prometheus, Thanos and VictoriaMetrics.
	plainParameters = strings.Fields(`namespace timeout lookback_delta limit stats dedup partial_response max_source_resolution
		replicaLabels[] storeMatch[] engine extra_label extra_filters extra_filters[] step max_lookback latency_offset nocache
		round_digits deny_partial_response`)
	// plainHeaders choose whose data is read.
	plainHeaders = strings.Fields(`X-Scope-Orgid Thanos-Tenant Accountid Projectid`)
)

// redactor puts the names of files in the place of one backend's secrets.
type redactor struct {
	it           *item
	backend, dir string
}

// withoutSecrets returns a copy of a valid backend that is fit to print. CloudWatch's hold none.
func withoutSecrets(it *item, backend config.BackendSpec, secretsDir string) config.BackendSpec {
	if backend.Prometheus == nil {
		return backend
	}
	r := redactor{it, backend.Name, path.Join(secretsDir, "backends", backend.Name)}
	settings, user := *backend.Prometheus, false
	settings.URL, user = r.address(settings.URL)
	if settings.HTTP != nil || user {
		client := *cmp.Or(settings.HTTP, &promconfig.DefaultHTTPClientConfig)
		r.credentials(&client, user)
		client.HTTPHeaders = r.headers(client.HTTPHeaders)
		settings.HTTP = &client
	}
	backend.Prometheus = &settings
	return backend
}

func (r redactor) file(what, name string) string {
	file := path.Join(r.dir, name)
	r.it.Lose("%s of backend %s is not printed; put it in the file %s", what, r.backend, file)
	return file
}

// address also reports whether it has taken out a user.
func (r redactor) address(raw string) (string, bool) {
	address, err := url.Parse(strings.TrimSpace(raw))
	if err != nil {
		return "", false
	}
	parameters := address.Query()
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		switch {
		case slices.Contains(plainParameters, name):
			continue
		case strings.Trim(parameters.Get(name), "=") == "": // The name itself may be the token.
			r.it.Lose("a URL parameter without a value may be a secret, and is not printed; add it to the url of backend %s", r.backend)
		default:
			r.it.Lose("the URL parameter %q may be a secret, and is not printed; add it to the url of backend %s", name, r.backend)
		}
		delete(parameters, name)
	}
	plain := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath, RawQuery: parameters.Encode()}
	return plain.String(), address.User != nil
}

func (r redactor) credentials(client *promconfig.HTTPClientConfig, userInURL bool) {
	if basic := client.BasicAuth; userInURL || basic != nil && basic.Username+string(basic.Password) != "" {
		client.BasicAuth = &promconfig.BasicAuth{UsernameFile: r.file("the user name", "username"), PasswordFile: r.file("the password", "password")}
	}
	if token := client.Authorization; token != nil && token.Credentials != "" {
		client.Authorization = &promconfig.Authorization{Type: token.Type, CredentialsFile: r.file("the token", "token")}
	}
	if client.TLSConfig.Key != "" {
		client.TLSConfig.Key, client.TLSConfig.KeyFile = "", r.file("the client key", "tls.key")
	}
	if proxy := client.ProxyURL.URL; proxy != nil && proxy.User != nil {
		client.ProxyURL.URL = &url.URL{Scheme: proxy.Scheme, Host: proxy.Host}
		r.it.Lose("the proxy's credentials are not printed; add them to http.proxy_url of backend %s", r.backend)
	}
}

func (r redactor) headers(written *promconfig.Headers) *promconfig.Headers {
	if written == nil {
		return nil
	}
	headers := map[string]promconfig.Header{}
	for _, name := range slices.Sorted(maps.Keys(written.Headers)) {
		header := promconfig.Header{Values: slices.Clone(written.Headers[name].Values), Files: slices.Clone(written.Headers[name].Files)}
		switch secrets := written.Headers[name].Secrets; {
		case slices.Contains(plainHeaders, http.CanonicalHeaderKey(name)):
			for _, value := range secrets {
				header.Values = append(header.Values, string(value))
			}
		case len(secrets) > 0:
			header.Files = append(header.Files, r.file("the header "+name, "header-"+strings.ToLower(name)))
		}
		headers[name] = header
	}
	return &promconfig.Headers{Headers: headers}
}
