package prometheus_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/prometheus/common/config"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/test/memnet"
	"github.com/plumbline/plumbline/test/promtest"
)

const googleScope = "https://www.googleapis.com/auth/monitoring.read"

// cloud is a token server at every path but the query API's, which takes only the newest token.
type cloud struct {
	prom http.Handler
	// accepts checks a request for a token.
	accepts func(*http.Request) bool
	life    time.Duration
	issued  atomic.Int32
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch api := strings.HasPrefix(r.URL.Path, "/api/"); {
	case api && r.Header.Get("Authorization") == fmt.Sprint("Bearer issued-", c.issued.Load()):
		c.prom.ServeHTTP(w, r)
	case api:
		answers(http.StatusUnauthorized, "refused "+headerOf("Authorization")(r))(w, r)
	case c.accepts(r):
		_, _ = fmt.Fprintf(w, `{"access_token":"issued-%d","token_type":"Bearer","expires_in":%.0f}`, c.issued.Add(1), c.life.Seconds())
	default:
		answers(http.StatusBadRequest, fmt.Sprintf(`{"error":"invalid_client","error_description":"No federation for %s. Trace ID: %s"}`,
			r.FormValue("client_assertion")+r.FormValue("subject_token"), rand.Text()))(w, r)
	}
}

func (c *cloud) mustHaveIssued(t *testing.T, want int32) {
	t.Helper()
	if got := c.issued.Load(); got != want {
		t.Fatalf("%d tokens were issued, want %d", got, want)
	}
}

// isolate keeps the machine's own identities, and its metadata server, out of a test.
func isolate(t *testing.T) {
	for _, name := range []string{"AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AZURE_AUTHORITY_HOST", memnet.URL+"/")
	t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(memnet.URL, "http://"))
}

func entra(scope string, assertion *atomic.Value) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return r.URL.Path == "/tenant/oauth2/v2.0/token" && r.PostFormValue("grant_type") == "client_credentials" &&
			r.PostFormValue("client_id") == "client" && r.PostFormValue("scope") == scope &&
			r.PostFormValue("client_assertion_type") == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" &&
			r.PostFormValue("client_assertion") == assertion.Load()
	}
}

func TestFederatedIdentities(t *testing.T) {
	const azureScope = "https://prometheus.monitor.azure.com/.default"
	federation := func(t *testing.T, tokenFile string) string {
		file := filepath.Join(t.TempDir(), "google.json")
		writeFile(t, file, fmt.Sprintf(`{"type":"external_account","audience":"pool","subject_token_type":"urn:ietf:params:oauth:token-type:jwt",
			"token_url":%q,"credential_source":{"file":%q}}`, memnet.URL+"/token", tokenFile))
		return file
	}
	googleSTS := func(assertion *atomic.Value) func(*http.Request) bool {
		return func(r *http.Request) bool {
			return r.PostFormValue("scope") == googleScope && r.PostFormValue("subject_token") == assertion.Load()
		}
	}
	tests := []struct {
		name     string
		settings func(t *testing.T, tokenFile string) prometheus.Settings
		accepts  func(assertion *atomic.Value) func(*http.Request) bool
	}{
		{"Azure, from the webhook's variables", func(t *testing.T, tokenFile string) prometheus.Settings {
			t.Setenv("AZURE_CLIENT_ID", "client")
			t.Setenv("AZURE_TENANT_ID", "tenant")
			t.Setenv("AZURE_FEDERATED_TOKEN_FILE", tokenFile)
			return prometheus.Settings{Azure: &prometheus.Azure{}}
		}, func(assertion *atomic.Value) func(*http.Request) bool { return entra(azureScope, assertion) }},
		{"Azure, whose settings win over them", func(t *testing.T, tokenFile string) prometheus.Settings {
			t.Setenv("AZURE_CLIENT_ID", "another")
			t.Setenv("AZURE_AUTHORITY_HOST", memnet.URL+"/another")
			return prometheus.Settings{Azure: &prometheus.Azure{ClientID: "client", TenantID: "tenant", TokenFile: tokenFile, AuthorityHost: memnet.URL, Scope: "government"}}
		}, func(assertion *atomic.Value) func(*http.Request) bool { return entra("government", assertion) }},
		{"Google, from credentialsFile", func(t *testing.T, tokenFile string) prometheus.Settings {
			return prometheus.Settings{Google: &prometheus.Google{CredentialsFile: federation(t, tokenFile)}}
		}, googleSTS},
		{"Google, from its variable", func(t *testing.T, tokenFile string) prometheus.Settings {
			t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", federation(t, tokenFile))
			return prometheus.Settings{Google: &prometheus.Google{}}
		}, googleSTS},
	}
	for _, tt := range tests {
		withServer(t, tt.name, func(t *testing.T, prom *promtest.Server) {
			isolate(t)
			prom.SetGauge(`x`, 5)
			var assertion atomic.Value
			file, server := filepath.Join(t.TempDir(), "token"), &cloud{prom: prom, accepts: tt.accepts(&assertion), life: time.Hour}
			settings := tt.settings(t, file)
			settings.URL = memnet.URL
			backend := connectWith(t, settings, server)
			expect(t, gauge, backend, "BackendDenied", file)

			writeFile(t, file, "kiwi-mango\n")
			refused := expect(t, gauge, backend, "BackendDenied", "No federation for ...")
			if again := gauge.Ask(t, backend); again.Said != refused.Said {
				t.Errorf("the message changed from %s to %s", refused.Said, again.Said)
			}

			assertion.Store("kiwi-mango")
			expect(t, gauge, backend, "5", "")
			time.Sleep(50 * time.Minute)
			expect(t, gauge, backend, "5", "")
			server.mustHaveIssued(t, 1)

			// The kubelet has rotated the file, and the token has a minute left.
			writeFile(t, file, "pear-lemon\n")
			assertion.Store("pear-lemon")
			time.Sleep(9 * time.Minute)
			expect(t, gauge, backend, "5", "")
			server.mustHaveIssued(t, 2)

			server.issued.Add(1)
			expect(t, gauge, backend, "BackendDenied", "Unauthorized: refused ...;")
		})
	}
}

func TestGoogleOnKubernetesEngine(t *testing.T) {
	isolate(t)
	prom := promtest.Start(t)
	prom.SetGauge(`x`, 5)
	// A token with so little life is renewed for each call.
	handler := &cloud{prom: prom, life: time.Minute, accepts: func(r *http.Request) bool {
		return r.URL.Path == "/computeMetadata/v1/instance/service-accounts/default/token" && r.Header.Get("Metadata-Flavor") == "Google" &&
			r.FormValue("scopes") == googleScope
	}}
	server := httptest.NewServer(handler)
	defer server.Close()
	t.Setenv("GCE_METADATA_HOST", server.Listener.Addr().String())
	backend := (&prometheus.Settings{URL: server.URL, Timeout: backends.Duration(patience), Google: &prometheus.Google{}}).Open(backends.Env{})
	defer backend.Close()
	expect(t, gauge, backend, "5", "")
	before := handler.issued.Load()
	expect(t, gauge, backend, "5", "")
	if handler.issued.Load() == before {
		t.Error("the token was not renewed")
	}
}

func TestGoogleKeyFile(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	clean, _ := json.MarshalIndent(map[string]string{
		"type": "service_account", "client_email": "reader@example.com", "token_uri": memnet.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}, "", "  ")
	for _, tt := range []struct{ name, content, answer, says string }{
		{"as downloaded", string(clean), "5", ""},
		{"as Windows saves it", "\ufeff" + strings.ReplaceAll(string(clean), "\n", "\r\n"), "5", ""},
		{"cut short", string(clean[:200]), "BackendDenied", "key.json is not a JSON file of Google credentials"},
	} {
		withServer(t, tt.name, func(t *testing.T, prom *promtest.Server) {
			isolate(t)
			prom.SetGauge(`x`, 5)
			file := filepath.Join(t.TempDir(), "key.json")
			writeFile(t, file, tt.content)
			server := &cloud{prom: prom, life: time.Hour, accepts: func(r *http.Request) bool {
				claims := jwt.MapClaims{}
				_, err := jwt.ParseWithClaims(r.PostFormValue("assertion"), claims, func(*jwt.Token) (any, error) { return &key.PublicKey, nil })
				return err == nil && claims["scope"] == googleScope
			}}
			expect(t, gauge, connectWith(t, prometheus.Settings{URL: memnet.URL, Google: &prometheus.Google{CredentialsFile: file}}, server), tt.answer, tt.says)
		})
	}
}

func TestSigningIn(t *testing.T) {
	settings := func(t *testing.T) prometheus.Settings {
		isolate(t)
		file := filepath.Join(t.TempDir(), "token")
		writeFile(t, file, "kiwi-mango")
		return prometheus.Settings{URL: memnet.URL, Azure: &prometheus.Azure{ClientID: "client", TenantID: "tenant", TokenFile: file}}
	}
	anyone := func(*http.Request) bool { return true }

	withServer(t, "a pod without the webhook's variables is told of the label", func(t *testing.T, prom *promtest.Server) {
		isolate(t)
		backend := connectWith(t, prometheus.Settings{URL: memnet.URL, Azure: &prometheus.Azure{}}, prom)
		expect(t, gauge, backend, "BackendDenied", "azure.tokenFile or AZURE_FEDERATED_TOKEN_FILE; label the adapter's pod azure.workload.identity/use")
	})

	oauth := func(*testing.T) prometheus.Settings {
		return prometheus.Settings{URL: memnet.URL, HTTP: &config.HTTPClientConfig{OAuth2: &config.OAuth2{ClientID: "me", TokenURL: memnet.URL + "/token"}}}
	}
	for name, signingIn := range map[string]func(*testing.T) prometheus.Settings{"azure": settings, "http.oauth2": oauth} {
		withServer(t, name+": a token server that hangs holds no fetch, and is asked again", func(t *testing.T, prom *promtest.Server) {
			prom.SetGauge(`x`, 5)
			var asked atomic.Int32
			backend := connectWith(t, signingIn(t), &cloud{prom: prom, life: time.Hour, accepts: func(r *http.Request) bool {
				if _ = r.ParseForm(); asked.Add(1) == 1 {
					<-r.Context().Done()
					return false
				}
				return true
			}})
			began := time.Now()
			expect(t, gauge, backend, "BackendDenied", "no response within 5s")
			if took := time.Since(began); took > 5*time.Second {
				t.Errorf("the fetch took %s", took)
			}
			time.Sleep(15 * time.Second)
			expect(t, gauge, backend, "5", "")
		})
	}

	withServer(t, "a redirect to another host does not get the token", func(t *testing.T, prom *promtest.Server) {
		prom.SetGauge(`x`, 5)
		elsewhere, routes := &recorder{next: prom}, http.NewServeMux()
		routes.Handle("elsewhere.test/", elsewhere)
		routes.Handle("/", &cloud{life: time.Hour, accepts: anyone, prom: http.RedirectHandler("http://elsewhere.test/api/v1/query", http.StatusTemporaryRedirect)})
		expect(t, gauge, connectWith(t, settings(t), routes), "5", "")
		if got := elsewhere.last().Header.Get("Authorization"); got != "" {
			t.Errorf("the other host was sent %q", got)
		}
	})
}
