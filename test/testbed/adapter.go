package testbed

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
)

const adapterNamespace = "plumbline"

// AdapterOptions says how to run plumbline. Its permissions follow from them.
type AdapterOptions struct {
	// Config is the text of the --config file. If empty, the flag is left out.
	Config string
	// Flags come last, and so override the test bed's.
	Flags []string
	// Env holds NAME=value entries to add to Environ.
	Env []string
	// Binary is the program to run: Binary() unless set.
	Binary string
	// Foreign is true if Binary is another adapter, which takes only the flags that all of them have.
	Foreign bool

	// APIs are the APIServices to register: all three unless set.
	APIs []API
	// Unregistered leaves the APIServices alone, for an adapter that is called
	// directly while another serves the cluster.
	Unregistered bool

	// WatchConfigMaps turns on team ConfigMaps, with their permissions.
	WatchConfigMaps bool
	// Resources may be listed and watched, for custom metrics: "pods",
	// "ingresses.networking.k8s.io".
	Resources []string
	// Rules are further permissions.
	Rules []rbacv1.PolicyRule
}

func (o AdapterOptions) rules() []rbacv1.PolicyRule {
	rule := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	rules := []rbacv1.PolicyRule{rule("autoscaling", "horizontalpodautoscalers", "list", "watch"), rule("*", "*/scale", "get"), rule("apps", "deployments", "list", "watch")}
	for _, name := range o.Resources {
		resource := schema.ParseGroupResource(name)
		rules = append(rules, rule(resource.Group, resource.Resource, "list", "watch"))
	}
	if o.WatchConfigMaps {
		rules = append(rules, rule("", "configmaps", "list", "watch"), rule("", "namespaces", "list", "watch"), rule("", "events", "create"))
	}
	return append(rules, o.Rules...)
}

// Adapter is the plumbline binary, serving a cluster as a service account of
// its own. Start and Restart wait until it is ready and, if it is registered,
// until kube-apiserver routes to it.
type Adapter struct {
	*Process
	// Identity is the adapter's service account.
	Identity *Identity
	// URL is the secure port, and DebugURL the plain one of --debug-address.
	URL, DebugURL string
	// ConfigFile is the path given to --config.
	ConfigFile string

	cluster *Cluster
	name    string
	port    int
	certDir string
	apis    []API
}

// Adapter starts plumbline and points the metrics APIServices at it, with
// verified TLS. They are taken over from any earlier adapter.
func (c *Cluster) Adapter(ctx context.Context, options AdapterOptions) (*Adapter, error) {
	a, err := c.PrepareAdapter(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := a.Start(ctx); err != nil || options.Unregistered {
		return a, err
	}
	return a, a.Register(ctx, options.APIs...)
}

// PrepareAdapter creates an adapter's account, permissions and files, but
// neither starts nor registers it.
func (c *Cluster) PrepareAdapter(ctx context.Context, options AdapterOptions) (*Adapter, error) {
	a := &Adapter{cluster: c, name: "plumbline-" + rand.String(5)}
	var err error
	if options.Binary == "" {
		if options.Binary, err = Binary(); err != nil {
			return nil, err
		}
	}
	if err := a.install(ctx, options.rules()); err != nil {
		return nil, err
	}
	var errs [3]error
	var configDir, debugAddress string
	a.port, errs[0] = c.bed.FreePort()
	a.certDir, errs[1] = c.bed.subdir("certificate")
	configDir, debugAddress, errs[2] = c.bed.home("config")
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	a.URL, a.DebugURL = "https://"+loopback(a.port), "http://"+debugAddress
	a.ConfigFile = filepath.Join(configDir, "config.yaml")
	if err := errors.Join(a.SetConfig(options.Config), a.RotateCertificate()); err != nil {
		return nil, err
	}

	flags := []string{
		"--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(a.port),
		"--tls-cert-file=" + filepath.Join(a.certDir, "tls.crt"),
		"--tls-private-key-file=" + filepath.Join(a.certDir, "tls.key"),
	}
	if kubeconfig := a.Identity.Kubeconfig; options.Foreign {
		flags = append(flags, "--lister-kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig)
	} else {
		flags = append(flags, "--kubeconfig="+kubeconfig, "--debug-address="+debugAddress, "--shutdown-delay=0s")
	}
	if options.Config != "" {
		flags = append(flags, "--config="+a.ConfigFile)
	}
	if options.WatchConfigMaps {
		flags = append(flags, "--watch-configmaps")
	}
	a.Process, err = c.bed.prepare(Command{Program: options.Binary, Args: append(flags, options.Flags...), Env: options.Env, Ready: a.ready})
	return a, err
}

// install creates what a chart would, with a Service that leads to loopback.
func (a *Adapter) install(ctx context.Context, rules []rbacv1.PolicyRule) (err error) {
	c := a.cluster
	if a.Identity, err = c.ServiceAccount(ctx, adapterNamespace, a.name); err != nil {
		return err
	}
	_, err = c.Client.CoreV1().Services(adapterNamespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: a.name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}, metav1.CreateOptions{})
	err = errors.Join(err,
		c.Grant(ctx, a.Identity, rules...),
		c.bindClusterRole(ctx, a.Identity, "system:auth-delegator"),
		c.bindRole(ctx, a.Identity, metav1.NamespaceSystem, "extension-apiserver-authentication-reader"))
	if err != nil {
		return err
	}
	// Bindings take a moment to apply, and the adapter exits without this one.
	return Eventually(ctx, func(ctx context.Context) error {
		_, err := a.Identity.Get(ctx, "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication")
		return err
	})
}

func (a *Adapter) ready(ctx context.Context) error {
	client, err := rest.HTTPClientFor(a.Direct(nil))
	if err != nil {
		return err
	}
	if err := answersOK(client, a.URL+"/readyz")(ctx); err != nil {
		return err
	}
	return a.waitForAPIs(ctx)
}

func (a *Adapter) waitForAPIs(ctx context.Context) error {
	for _, api := range a.apis {
		if err := a.cluster.WaitForAPI(ctx, api); err != nil {
			return err
		}
	}
	return nil
}

// Register points APIServices at the adapter, all three if none is given, and
// waits until they are served.
func (a *Adapter) Register(ctx context.Context, apis ...API) error {
	if len(apis) == 0 {
		apis = []API{ExternalV1beta1, CustomV1beta1, CustomV1beta2}
	}
	a.apis = apis
	for _, api := range apis {
		// Starting afresh leaves no doubt about which adapter has answered.
		if err := a.cluster.UnregisterAPI(ctx, api); err != nil {
			return err
		}
		if err := a.cluster.registerAPI(ctx, api, a.name, a.port); err != nil {
			return err
		}
	}
	return a.waitForAPIs(ctx)
}

// Unregister deletes the APIServices that Register created.
func (a *Adapter) Unregister(ctx context.Context) error {
	var errs []error
	for _, api := range a.apis {
		errs = append(errs, a.cluster.UnregisterAPI(ctx, api))
	}
	a.apis = nil
	return errors.Join(errs...)
}

// SetConfig replaces the configuration as the kubelet would. It does not wait
// for the adapter to notice.
func (a *Adapter) SetConfig(text string) error {
	return Project(filepath.Dir(a.ConfigFile), map[string][]byte{filepath.Base(a.ConfigFile): []byte(text)})
}

// RotateCertificate replaces the serving certificate as the kubelet would.
func (a *Adapter) RotateCertificate() error {
	pair, err := a.cluster.pki.ca.server(a.name + "." + adapterNamespace + ".svc")
	if err != nil {
		return err
	}
	return Project(a.certDir, map[string][]byte{"tls.crt": pair.cert, "tls.key": pair.key})
}

// Direct returns a client configuration for the adapter's own port, as through
// a port-forward, with the caller's credentials. A nil caller has none.
func (a *Adapter) Direct(caller *Identity) *rest.Config {
	config := a.cluster.restConfig(keyPair{}, "")
	if caller != nil {
		config = rest.CopyConfig(caller.Config)
	}
	config.Host = a.URL
	return config
}
