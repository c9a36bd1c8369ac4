package keda

import (
	"cmp"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"golang.org/x/net/http/httpguts"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
)

func (g *trigger) prometheus() {
	settings := &prometheus.Settings{URL: g.address(), Timeout: g.timeout()}
	g.backend.Prometheus, g.metric.Prometheus = settings, &prometheus.Spec{Query: g.require("query")}
	if g.whenEmpty(0) {
		g.metric.OnNaN = backends.OnZero
	}
	client := promconfig.DefaultHTTPClientConfig
	modes := g.authorize(&client)
	g.headers(&client)
	// KEDA too verifies the server as soon as it has a CA or a client certificate.
	if unsafe, _ := g.flag("unsafeSsl"); unsafe && client.TLSConfig.CAFile == "" && client.TLSConfig.CertFile == "" {
		client.TLSConfig.InsecureSkipVerify = true
	}
	if !reflect.DeepEqual(client, promconfig.DefaultHTTPClientConfig) {
		settings.HTTP = &client
	}
	if !modes {
		g.cloudIdentity(settings)
	}
}

func (g *trigger) address() string {
	address, parameters := g.require("serverAddress"), url.Values{}
	if namespace := g.take("namespace"); namespace != "" {
		parameters.Set("namespace", namespace)
	}
	for _, pair := range g.pairs("queryParameters") {
		parameters.Add(pair.Name, pair.Value)
	}
	switch {
	case len(parameters) == 0:
		return address
	case strings.Contains(address, "?"):
		return address + "&" + parameters.Encode()
	}
	return address + "?" + parameters.Encode()
}

func (g *trigger) timeout() backends.Duration {
	text := g.take("timeout")
	if text == "" {
		return 0
	}
	if _, err := strconv.Atoi(text); err == nil {
		text += "ms"
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < 0 {
		g.fail("timeout: %s is not a duration", message.Quote(text))
	}
	return backends.Duration(timeout)
}

// authorize applies authModes, and reports whether there are any.
func (g *trigger) authorize(client *promconfig.HTTPClientConfig) bool {
	modes := strings.FieldsFunc(g.take("authModes")+","+g.take("authMode"), func(r rune) bool { return r == ',' || r == ' ' })
	if len(modes) == 0 {
		if g.auth.has("authModes", "authMode") {
			g.lose("authModes is in a Secret or a ConfigMap, which is not read; write it into the trigger's metadata")
		}
		return false
	}
	client.TLSConfig.CAFile = g.file("ca")
	// Only one scheme ever set the header, in this order.
	for _, mode := range []string{"bearer", "basic", "custom"} {
		if slices.Contains(modes, mode) {
			g.scheme(mode, client)
			break
		}
	}
	if slices.Contains(modes, "tls") {
		if cert, key := g.file("cert"), g.file("key"); cert != "" && key != "" {
			client.TLSConfig.CertFile, client.TLSConfig.KeyFile = cert, key
		} else {
			g.lose("authModes: no Secret is named for cert and key; set http.tls_config in the backend")
		}
	}
	for _, mode := range modes {
		if !slices.Contains([]string{"bearer", "basic", "custom", "tls"}, mode) {
			g.lose("authModes: %s is not carried over; set the backend's http block by hand", message.Quote(mode))
		}
	}
	return true
}

func (g *trigger) scheme(mode string, client *promconfig.HTTPClientConfig) {
	switch mode {
	case "bearer":
		if token := cmp.Or(g.file("bearerToken"), g.file("token")); token != "" {
			client.Authorization = &promconfig.Authorization{CredentialsFile: token}
		} else {
			g.lose("authModes: no Secret is named for bearerToken; set http.authorization in the backend")
		}
	case "basic":
		if user := g.file("username"); user != "" {
			client.BasicAuth = &promconfig.BasicAuth{UsernameFile: user, PasswordFile: g.file("password")}
		} else {
			g.lose("authModes: no Secret is named for username; set http.basic_auth in the backend")
		}
	default:
		g.lose("authModes: the name of the custom header is in a Secret, which is not read; set http.http_headers in the backend")
	}
}

func (g *trigger) headers(client *promconfig.HTTPClientConfig) {
	headers := map[string]promconfig.Header{}
	if tenant := g.take("cortexOrgID"); tenant != "" {
		headers["X-Scope-OrgID"] = promconfig.Header{Values: []string{tenant}}
	}
	for _, header := range g.pairs("customHeaders") {
		name := http.CanonicalHeaderKey(header.Name)
		_, reserved := promconfig.ReservedHeaders[name]
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			g.lose("customHeaders: one is not a header's name")
		case reserved:
			g.lose("customHeaders: %s is set by the HTTP client; for credentials, use http.authorization or http.basic_auth in the backend", name)
		default:
			headers[header.Name] = promconfig.Header{Secrets: []promconfig.Secret{promconfig.Secret(header.Value)}}
		}
	}
	if len(headers) > 0 {
		client.HTTPHeaders = &promconfig.Headers{Headers: headers}
	}
}
