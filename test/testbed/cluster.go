package testbed

import (
	"context"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// syncPeriod is how often the HPA controller looks at each HPA. It remembers
// a recommendation for two periods before it scales down.
const syncPeriod = time.Second

// scaleToZero allows minReplicas: 0, as Kubernetes does by default from 1.37.
const scaleToZero = "--feature-gates=HPAScaleToZero=true"

// hpaAudit records one line for each sync of each HPA, which begins by reading
// its target's scale. Workload.Holds counts them.
const hpaAudit = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    users: ["system:serviceaccount:kube-system:horizontal-pod-autoscaler"]
    verbs: [get]
    resources: [{group: apps, resources: [deployments/scale]}]
`

// Cluster is a Kubernetes control plane without nodes: etcd, kube-apiserver
// with RBAC and aggregation, and the HPA, Deployment, ReplicaSet and namespace
// controllers. Nothing collects garbage, so a deleted Deployment leaves its pods.
type Cluster struct {
	// Identity is the administrator, who is above authorization.
	*Identity
	// HPA is the service account of the HPA controller.
	HPA *Identity

	APIServer         *Process
	ControllerManager *Process

	bed  *Bed
	dir  string
	host string
	pki  *pki
}

// Cluster starts a control plane. Extra flags go to kube-controller-manager,
// and override the test bed's.
func (b *Bed) Cluster(ctx context.Context, controllerFlags ...string) (*Cluster, error) {
	dir, err := b.subdir("cluster")
	if err != nil {
		return nil, err
	}
	c := &Cluster{bed: b, dir: dir}
	if c.pki, err = newPKI(); err != nil {
		return nil, err
	}
	etcdURL, err := b.etcd(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.startAPIServer(ctx, etcdURL); err != nil {
		return nil, err
	}
	if c.HPA, err = c.ServiceAccount(ctx, metav1.NamespaceSystem, "horizontal-pod-autoscaler"); err != nil {
		return nil, err
	}
	if err := c.startControllers(ctx, controllerFlags); err != nil {
		return nil, err
	}
	return c, c.startKubelet()
}

func (b *Bed) etcd(ctx context.Context) (url string, err error) {
	dir, address, err := b.home("etcd")
	if err != nil {
		return "", err
	}
	peerPort, err := b.FreePort()
	if err != nil {
		return "", err
	}
	url, peerURL := "http://"+address, "http://"+loopback(peerPort)
	_, err = b.Run(ctx, Command{
		Program: "etcd",
		Args: []string{
			"--data-dir=" + dir, "--unsafe-no-fsync", "--log-level=error",
			"--listen-client-urls=" + url, "--advertise-client-urls=" + url,
			"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL,
			"--initial-cluster=default=" + peerURL,
		},
		Ready: answersOK(http.DefaultClient, url+"/health"),
	})
	return url, err
}

func (c *Cluster) startAPIServer(ctx context.Context, etcdURL string) error {
	port, err := c.bed.FreePort()
	if err != nil {
		return err
	}
	c.host = "https://" + loopback(port)
	if c.Identity, err = c.identity("admin", c.pki.admin, ""); err != nil {
		return err
	}
	err = Project(c.dir, map[string][]byte{
		"ca.crt":             c.pki.ca.pem,
		"serving.crt":        c.pki.serving.cert,
		"serving.key":        c.pki.serving.key,
		"front-proxy-ca.crt": c.pki.frontProxyCA.pem,
		"front-proxy.crt":    c.pki.frontProxy.cert,
		"front-proxy.key":    c.pki.frontProxy.key,
		"token.key":          c.pki.tokenKey,
		"audit.yaml":         []byte(hpaAudit),
	})
	if err != nil {
		return err
	}
	c.APIServer, err = c.bed.Run(ctx, Command{
		Program: "kube-apiserver",
		Args: []string{
			"--etcd-servers=" + etcdURL,
			"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port),
			// With this range, even a ClusterIP is a loopback address.
			"--service-cluster-ip-range=127.77.0.0/16", "--endpoint-reconciler-type=none",
			"--tls-cert-file=" + c.file("serving.crt"), "--tls-private-key-file=" + c.file("serving.key"),
			"--client-ca-file=" + c.file("ca.crt"), "--authorization-mode=RBAC",
			"--service-account-issuer=https://localhost",
			"--service-account-key-file=" + c.file("token.key"),
			"--service-account-signing-key-file=" + c.file("token.key"),
			"--disable-admission-plugins=ServiceAccount", scaleToZero,
			"--requestheader-client-ca-file=" + c.file("front-proxy-ca.crt"),
			"--requestheader-allowed-names=" + frontProxyUser,
			"--requestheader-username-headers=X-Remote-User",
			"--requestheader-group-headers=X-Remote-Group",
			"--requestheader-extra-headers-prefix=X-Remote-Extra-",
			"--proxy-client-cert-file=" + c.file("front-proxy.crt"),
			"--proxy-client-key-file=" + c.file("front-proxy.key"),
			"--audit-policy-file=" + c.file("audit.yaml"), "--audit-log-path=" + c.file("audit.log"),
			// Otherwise open watches delay a stop by a minute.
			"--shutdown-watch-termination-grace-period=1s", "--shutdown-send-retry-after",
		},
		Ready: c.apiServerReady,
	})
	return err
}

func (c *Cluster) apiServerReady(ctx context.Context) error {
	if _, err := c.Get(ctx, "/readyz"); err != nil {
		return err
	}
	// An adapter that starts before this exists cannot recognise the aggregator.
	_, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	return err
}

func (c *Cluster) startControllers(ctx context.Context, flags []string) error {
	manager, err := c.identity("system:kube-controller-manager", c.pki.controllers, "")
	if err != nil {
		return err
	}
	c.ControllerManager, err = c.bed.Run(ctx, Command{
		Program: "kube-controller-manager",
		Args: append([]string{
			"--kubeconfig=" + manager.Kubeconfig, "--use-service-account-credentials",
			"--controllers=horizontalpodautoscaling,deployment,replicaset,namespace",
			"--leader-elect=false", "--secure-port=0", scaleToZero, "--kube-api-qps=500", "--kube-api-burst=500",
			"--horizontal-pod-autoscaler-sync-period=" + syncPeriod.String(),
			"--horizontal-pod-autoscaler-downscale-stabilization=" + (2 * syncPeriod).String(),
		}, flags...),
	})
	return err
}

func (c *Cluster) file(name string) string { return filepath.Join(c.dir, name) }

// Namespace creates a namespace, unless it exists.
func (c *Cluster) Namespace(ctx context.Context, name string) error {
	_, err := c.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return unlessExists(err)
}

func unlessExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Aggregator returns a client configuration that calls the server at url as
// kube-apiserver does on behalf of the caller, a service account: with the
// front proxy's certificate, and the caller's name in headers.
func (c *Cluster) Aggregator(url string, caller *Identity) *rest.Config {
	config := c.restConfig(c.pki.frontProxy, "")
	config.Host = url
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		groups := []string{"system:serviceaccounts", "system:authenticated"}
		return transport.NewAuthProxyRoundTripper(caller.User, "", groups, nil, next)
	})
	return config
}
