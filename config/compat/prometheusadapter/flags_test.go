package prometheusadapter

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFlagsReachTheServer(t *testing.T) {
	// The server lists what it has received, in place of label names.
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"status":"success","data":[%q]}`, fmt.Sprint(r.Method, " ", r.URL.Path,
			r.Header["Authorization"], r.Header["X-Scope"], " certificates=", len(r.TLS.PeerCertificates)))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	ca := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	key, token := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))), write(t, "from-file\n")
	kubeconfig := func(user string) string {
		return write(t, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
			clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}], users: [{name: u, user: {%s}}]}`, server.URL, ca, user))
	}

	for name, test := range map[string]struct {
		flags Flags
		want  string
	}{
		"GET is the default, and a path prefix is kept": {Flags{CAFile: ca}, "GET /prefix/api/v1/labels[] [] certificates=0"},
		"POST":                               {Flags{CAFile: ca, Verb: "POST"}, "POST "},
		"a token file is trimmed":            {Flags{CAFile: ca, TokenFile: token}, "[Bearer from-file]"},
		"headers repeat, and keep commas":    {Flags{CAFile: ca, Headers: []string{"x-scope=a,b=c", "X-Scope=d", "Host=x"}}, "[a,b=c d]"},
		"a header beats the token file":      {Flags{CAFile: ca, TokenFile: token, Headers: []string{"Authorization=Bearer h"}}, "[Bearer h]"},
		"a Basic header":                     {Flags{CAFile: ca, Headers: []string{"Authorization=Basic dTpwOnE="}}, "[Basic dTpwOnE=]"},
		"a client certificate":               {Flags{CAFile: ca, ClientCertFile: ca, ClientKeyFile: key}, "certificates=1"},
		"a kubeconfig's token and CA":        {Flags{AuthConfig: kubeconfig("token: k")}, "[Bearer k]"},
		"a kubeconfig's password":            {Flags{AuthConfig: kubeconfig("username: u, password: p")}, "[Basic dTpw]"},
		"a kubeconfig's certificate":         {Flags{AuthConfig: kubeconfig("client-certificate: " + ca + ", client-key: " + key)}, "certificates=1"},
		"a CA file turns the kubeconfig off": {Flags{CAFile: ca, AuthConfig: kubeconfig("token: k")}, "labels[]"},
	} {
		t.Run(name, func(t *testing.T) {
			test.flags.URL = server.URL + "/prefix/"
			backend, err := test.flags.Backend()
			if err != nil {
				t.Fatal(err)
			}
			backend.Prometheus.Timeout = backends.Duration(time.Minute)
			index := backend.Prometheus.OpenIndex(backends.Env{})
			defer index.Close()
			if got, err := index.LabelNames(t.Context(), "", time.Now()); err != nil || !strings.Contains(got[0], test.want) {
				t.Errorf("got %q, %v; want %q", got, err, test.want)
			}
		})
	}
}

func TestInClusterNamesTheServiceAccountsFiles(t *testing.T) {
	backend, err := Flags{URL: "https://127.0.0.1:1", AuthInCluster: true}.Backend()
	if err != nil {
		t.Fatal(err)
	}
	if c := backend.Prometheus.HTTP; c.Authorization.CredentialsFile != serviceAccountDir+"token" || c.TLSConfig.CAFile != serviceAccountDir+"ca.crt" {
		t.Errorf("got %v", c)
	}
}

func TestBadFlags(t *testing.T) {
	const url = "http://127.0.0.1:1"
	for want, flags := range map[string]Flags{
		"--prometheus-url: this is not an http": {URL: "prometheus:9090"},
		"--prometheus-verb":                     {URL: url, Verb: "PUT"},
		"need --prometheus-url":                 {TokenFile: "token"},
		"exclude each other":                    {URL: url, AuthInCluster: true, AuthConfig: "kubeconfig"},
		"--prometheus-auth-config":              {URL: url, AuthConfig: filepath.Join(t.TempDir(), "missing")},
		"Name=value":                            {URL: url, Headers: []string{"Authorization: Bearer hunter2"}},
		"needs a scheme":                        {URL: url, Headers: []string{"Authorization=hunter2"}},
	} {
		if _, err := flags.Backend(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}
