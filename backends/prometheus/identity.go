package prometheus

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/prometheus/common/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/oauth2/google"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/internal/redact"
)

const (
	azureAuthority = "https://login.microsoftonline.com"
	azureScope     = "https://prometheus.monitor.azure.com/.default"
	googleScope    = "https://www.googleapis.com/auth/monitoring.read"

	// renewAhead is how long before it expires a token is replaced.
	renewAhead = 2 * time.Minute
	// signInTimeout may outlast a fetch, so that a slow sign-in still serves the next one.
	signInTimeout = 15 * time.Second
)

// tokenSource returns nil unless the settings name a cloud's identity. Each renewal reads the
// environment and the files anew, since they rotate and may arrive late.
func (s *Settings) tokenSource(env backends.Env, redactor *redact.Redactor) oauth2.TokenSource {
	var signIn func(context.Context) (*oauth2.Token, error)
	switch {
	case s.Azure != nil:
		signIn = s.Azure.signIn
	case s.Google != nil:
		signIn = s.Google.signIn
	default:
		return nil
	}
	client := &http.Client{Timeout: signInTimeout, Transport: watchedSignIn{
		next:     &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: env.Dial, DisableKeepAlives: true},
		redactor: redactor,
	}}
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, client)
	return oauth2.ReuseTokenSourceWithExpiry(nil, tokenFunc(func() (*oauth2.Token, error) { return signIn(ctx) }), renewAhead)
}

type tokenFunc func() (*oauth2.Token, error)

func (f tokenFunc) Token() (*oauth2.Token, error) { return f() }

// signIn exchanges the pod's service account token for one of Entra ID.
func (a *Azure) signIn(ctx context.Context) (*oauth2.Token, error) {
	var missing []string
	setting := func(value, key, variable string) string {
		if value = cmp.Or(value, os.Getenv(variable)); value == "" {
			missing = append(missing, fmt.Sprintf("azure.%s or %s", key, variable))
		}
		return value
	}
	client := setting(a.ClientID, "clientId", "AZURE_CLIENT_ID")
	tenant := setting(a.TenantID, "tenantId", "AZURE_TENANT_ID")
	file := setting(a.TokenFile, "tokenFile", "AZURE_FEDERATED_TOKEN_FILE")
	if len(missing) > 0 {
		return nil, errors.New("not set: " + strings.Join(missing, ", "))
	}
	assertion, err := config.NewFileSecret(file).Fetch(ctx)
	if err != nil {
		return nil, err
	}
	authority := cmp.Or(a.AuthorityHost, os.Getenv("AZURE_AUTHORITY_HOST"), azureAuthority)
	exchange := clientcredentials.Config{
		ClientID:  client,
		TokenURL:  strings.TrimRight(authority, "/") + "/" + url.PathEscape(tenant) + "/oauth2/v2.0/token",
		Scopes:    []string{cmp.Or(a.Scope, azureScope)},
		AuthStyle: oauth2.AuthStyleInParams,
		EndpointParams: url.Values{
			"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
			"client_assertion":      {assertion},
		},
	}
	return exchange.Token(ctx)
}

func (g *Google) signIn(ctx context.Context) (*oauth2.Token, error) {
	credentials, err := g.credentials(ctx)
	if err != nil {
		return nil, err
	}
	return credentials.TokenSource.Token()
}

func (g *Google) credentials(ctx context.Context) (*google.Credentials, error) {
	if g.CredentialsFile == "" {
		return google.FindDefaultCredentials(ctx, googleScope)
	}
	content, err := os.ReadFile(g.CredentialsFile)
	if err != nil {
		return nil, err
	}
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	// Only the administrator names this file, so any type of credentials is trusted.
	var file struct{ Type google.CredentialsType }
	if json.Unmarshal(content, &file) != nil || file.Type == "" {
		return nil, fmt.Errorf("%s is not a JSON file of Google credentials", g.CredentialsFile)
	}
	return google.CredentialsFromJSONWithType(ctx, content, file.Type, googleScope)
}

// watchedSignIn tells the redactor what a token server is sent.
type watchedSignIn struct {
	next     http.RoundTripper
	redactor *redact.Redactor
}

func (w watchedSignIn) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(w.redactor.Watch(request.Context()))
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err = errors.Join(err, request.Body.Close()); err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		form, _ := url.ParseQuery(string(body))
		for _, key := range []string{"assertion", "client_assertion", "client_secret", "refresh_token", "subject_token"} {
			w.redactor.Add(form[key]...)
		}
	}
	return w.next.RoundTrip(request)
}
