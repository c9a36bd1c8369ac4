package prometheusadapter

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
	"github.com/plumbline/plumbline/config"
)

// BackendName is that of the backend which the flags describe.
const BackendName = "prometheus"

// defaultRelistInterval is prometheus-adapter's.
const defaultRelistInterval = 10 * time.Minute

const (
	backendKind       = "prometheus"
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"
)

// Flags are the values of prometheus-adapter's flags. The zero value names no backend.
type Flags struct {
	// These are the --prometheus-* flags. An empty Verb is GET, and each header is name=value.
	URL, Verb                     string
	Headers                       []string
	TokenFile                     string
	CAFile                        string
	ClientCertFile, ClientKeyFile string
	AuthInCluster                 bool
	AuthConfig                    string

	// RelistInterval is the time between rounds of discovery. Zero means defaultRelistInterval.
	RelistInterval time.Duration
	// MaxAge is how far back discovery looks, and has no bearing on values. Zero means RelistInterval.
	MaxAge time.Duration
}

// AddFlags defines the flags, for a command and for the arguments in a manifest.
func (f *Flags) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.URL, "prometheus-url", "",
		fmt.Sprintf("Prometheus for prometheus-adapter's rules. It is also the backend %q.", BackendName))
	flags.StringVar(&f.Verb, "prometheus-verb", "GET", "HTTP method for --prometheus-url: GET or POST.")
	flags.StringArrayVar(&f.Headers, "prometheus-header", nil, "Header for --prometheus-url, as Name=value. May be repeated.")
	flags.StringVar(&f.TokenFile, "prometheus-token-file", "", "File with a bearer token for --prometheus-url.")
	flags.StringVar(&f.CAFile, "prometheus-ca-file", "", "CA of --prometheus-url. It turns off both --prometheus-auth-* flags.")
	flags.StringVar(&f.ClientCertFile, "prometheus-client-tls-cert-file", "", "Client certificate for --prometheus-url. Needs its key and --prometheus-ca-file.")
	flags.StringVar(&f.ClientKeyFile, "prometheus-client-tls-key-file", "", "Key of that certificate.")
	flags.BoolVar(&f.AuthInCluster, "prometheus-auth-incluster", false, "Reach --prometheus-url with the pod's service account token and CA.")
	flags.StringVar(&f.AuthConfig, "prometheus-auth-config", "", "Kubeconfig whose credentials and TLS settings reach --prometheus-url.")
	flags.DurationVar(&f.RelistInterval, "metrics-relist-interval", defaultRelistInterval, "How often the rules' metric names are discovered.")
	flags.DurationVar(&f.MaxAge, "metrics-max-age", 0, "How far back that discovery looks: the relist interval unless set. For the age of values, see maxAge.")
}

// Backend returns the backend that the flags describe, or nil if they have no URL. It reads
// AuthConfig; the other files are read when they are needed, and again when they change.
func (f Flags) Backend() (*config.BackendSpec, error) {
	switch {
	case f.Verb != "" && f.Verb != http.MethodGet && f.Verb != http.MethodPost:
		return nil, fmt.Errorf("--prometheus-verb is %q; give GET or POST", message.Clip(f.Verb, 40))
	case f.URL == "" && (len(f.Headers) > 0 || f.AuthInCluster || f.TokenFile+f.CAFile+f.ClientCertFile+f.ClientKeyFile+f.AuthConfig != ""):
		return nil, errors.New("the other --prometheus-* flags need --prometheus-url")
	case f.URL == "":
		return nil, nil
	}
	client := promconfig.DefaultHTTPClientConfig
	if err := f.secure(&client); err != nil {
		return nil, err
	}
	if err := addHeaders(&client, f.Headers); err != nil {
		return nil, fmt.Errorf("--prometheus-header: %w", err)
	}
	settings := &prometheus.Settings{URL: f.URL, Method: http.MethodGet, HTTP: &client}
	if f.Verb != "" {
		settings.Method = f.Verb
	}
	if problems := settings.Validate(); len(problems) > 0 && problems[0].Path[0] == "url" {
		return nil, fmt.Errorf("--prometheus-url: %s", problems[0].Message)
	} else if len(problems) > 0 {
		return nil, fmt.Errorf("the --prometheus-* flags: %s", problems[0].Message)
	}
	return &config.BackendSpec{Name: BackendName, Prometheus: settings}, nil
}

// secure follows prometheus-adapter, in which a CA file turns off proxies and both --prometheus-auth-*
// flags. To differ would send credentials to a server that has never had them.
func (f Flags) secure(client *promconfig.HTTPClientConfig) error {
	client.ProxyFromEnvironment = f.CAFile == ""
	switch {
	case f.CAFile != "":
		client.TLSConfig.CAFile = f.CAFile
		if f.ClientCertFile != "" && f.ClientKeyFile != "" {
			client.TLSConfig.CertFile, client.TLSConfig.KeyFile = f.ClientCertFile, f.ClientKeyFile
		}
	case f.AuthInCluster && f.AuthConfig != "":
		return errors.New("--prometheus-auth-incluster and --prometheus-auth-config exclude each other; keep one")
	case f.AuthInCluster:
		client.TLSConfig.CAFile = serviceAccountDir + "ca.crt"
		authorize(client, &promconfig.Authorization{CredentialsFile: serviceAccountDir + "token"}, nil)
	case f.AuthConfig != "":
		if err := fromKubeconfig(client, f.AuthConfig); err != nil {
			return fmt.Errorf("--prometheus-auth-config: %w", err)
		}
	}
	if f.TokenFile != "" {
		authorize(client, &promconfig.Authorization{CredentialsFile: f.TokenFile}, nil)
	}
	return nil
}

// authorize replaces whatever would have set the Authorization header.
func authorize(client *promconfig.HTTPClientConfig, token *promconfig.Authorization, basic *promconfig.BasicAuth) {
	client.Authorization, client.BasicAuth = token, basic
}

func fromKubeconfig(client *promconfig.HTTPClientConfig, path string) error {
	kube, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, &clientcmd.ConfigOverrides{}).ClientConfig()
	switch {
	case err != nil:
		return err
	case kube.ExecProvider != nil || kube.AuthProvider != nil:
		return errors.New("credential plugins are not run; use a token, a password or a client certificate")
	case kube.BearerTokenFile != "":
		authorize(client, &promconfig.Authorization{CredentialsFile: kube.BearerTokenFile}, nil)
	case kube.BearerToken != "":
		authorize(client, &promconfig.Authorization{Credentials: promconfig.Secret(kube.BearerToken)}, nil)
	case kube.Username != "":
		authorize(client, nil, &promconfig.BasicAuth{Username: kube.Username, Password: promconfig.Secret(kube.Password)})
	}
	client.TLSConfig = promconfig.TLSConfig{
		CA: string(kube.CAData), Cert: string(kube.CertData), Key: promconfig.Secret(kube.KeyData),
		CAFile: kube.CAFile, CertFile: kube.CertFile, KeyFile: kube.KeyFile,
		ServerName: kube.ServerName, InsecureSkipVerify: kube.Insecure,
	}
	if kube.Proxy != nil {
		// A kubeconfig has one proxy-url, whatever the request.
		client.ProxyFromEnvironment = false
		client.ProxyURL.URL, err = kube.Proxy(&http.Request{URL: &url.URL{}})
	}
	return err
}

// addHeaders keeps every value as a secret, and never quotes one.
func addHeaders(client *promconfig.HTTPClientConfig, headers []string) error {
	for _, header := range headers {
		name, value, _ := strings.Cut(header, "=")
		name = http.CanonicalHeaderKey(name)
		_, reserved := promconfig.ReservedHeaders[name]
		switch {
		case name == "" || strings.ContainsAny(name, ": "):
			return errors.New("write it as Name=value")
		case name == "Authorization":
			if err := addAuthorization(client, value); err != nil {
				return err
			}
		case reserved:
			// The HTTP client sets Host, User-Agent and the like by itself.
		default:
			if client.HTTPHeaders == nil {
				client.HTTPHeaders = &promconfig.Headers{Headers: map[string]promconfig.Header{}}
			}
			all := client.HTTPHeaders.Headers
			all[name] = promconfig.Header{Secrets: append(all[name].Secrets, promconfig.Secret(value))}
		}
	}
	return nil
}

func addAuthorization(client *promconfig.HTTPClientConfig, value string) error {
	scheme, credentials, found := strings.Cut(strings.TrimSpace(value), " ")
	if !found {
		return errors.New("the value of Authorization needs a scheme, as in Bearer TOKEN")
	}
	if !strings.EqualFold(scheme, "Basic") {
		authorize(client, &promconfig.Authorization{Type: scheme, Credentials: promconfig.Secret(credentials)}, nil)
		return nil
	}
	pair, err := base64.StdEncoding.DecodeString(strings.TrimSpace(credentials))
	if err != nil {
		return errors.New("the credentials after Basic are not base64")
	}
	user, password, _ := strings.Cut(string(pair), ":")
	authorize(client, nil, &promconfig.BasicAuth{Username: user, Password: promconfig.Secret(password)})
	return nil
}
