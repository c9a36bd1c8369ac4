package testbed

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/metrics/pkg/client/external_metrics"
)

// Identity is one caller of a cluster, in each form that clients need.
type Identity struct {
	// User is the name that RBAC sees.
	User string
	// Config has no client-side rate limit. A service account's token is its BearerToken.
	Config *rest.Config
	Client kubernetes.Interface
	// Kubeconfig is the path of a kubeconfig file.
	Kubeconfig string
}

func (c *Cluster) restConfig(pair keyPair, token string) *rest.Config {
	return &rest.Config{
		Host:            c.host,
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.pki.ca.pem, CertData: pair.cert, KeyData: pair.key},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
}

func (c *Cluster) identity(user string, pair keyPair, token string) (*Identity, error) {
	dir, err := c.bed.subdir("identity")
	if err != nil {
		return nil, err
	}
	id := &Identity{User: user, Config: c.restConfig(pair, token), Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if id.Client, err = kubernetes.NewForConfig(id.Config); err != nil {
		return nil, err
	}
	const name = "testbed"
	return id, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.host, CertificateAuthorityData: c.pki.ca.pem}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token, ClientCertificateData: pair.cert, ClientKeyData: pair.key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, id.Kubeconfig)
}

// ServiceAccount returns a service account's identity. It creates the account
// and its namespace if they are missing, and grants nothing.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*Identity, error) {
	if err := c.Namespace(ctx, namespace); err != nil {
		return nil, err
	}
	accounts := c.Client.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if unlessExists(err) != nil {
		return nil, err
	}
	token, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64((24 * time.Hour).Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return c.identity(fmt.Sprintf("system:serviceaccount:%s:%s", namespace, name), keyPair{}, token.Status.Token)
}

// Grant lets an identity do what the rules allow, in every namespace.
func (c *Cluster) Grant(ctx context.Context, id *Identity, rules ...rbacv1.PolicyRule) error {
	role, err := c.Client.RbacV1().ClusterRoles().Create(ctx,
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "testbed-"}, Rules: rules}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return c.bindClusterRole(ctx, id, role.Name)
}

func (c *Cluster) bindClusterRole(ctx context.Context, id *Identity, role string) error {
	_, err := c.Client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "testbed-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: id.User}},
	}, metav1.CreateOptions{})
	return err
}

func (c *Cluster) bindRole(ctx context.Context, id *Identity, namespace, role string) error {
	_, err := c.Client.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "testbed-"},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: id.User}},
	}, metav1.CreateOptions{})
	return err
}

// Get is `kubectl get --raw`: uri is a path with its query. A refusal comes
// back as the server's own Status error.
func (id *Identity) Get(ctx context.Context, uri string) ([]byte, error) {
	result := id.Client.CoreV1().RESTClient().Get().RequestURI(uri).SetHeader("Accept", "application/json").Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

// External reads an external metric as the HPA controller does: with its
// client, over protobuf, adding up the items. The selector may be empty.
func (id *Identity) External(namespace, metric, selector string) (float64, error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return 0, err
	}
	config := rest.CopyConfig(id.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := external_metrics.NewForConfig(config)
	if err != nil {
		return 0, err
	}
	list, err := client.NamespacedMetrics(namespace).List(metric, parsed)
	if err != nil {
		return 0, err
	}
	if len(list.Items) == 0 {
		return 0, fmt.Errorf("the answer for %s has no items", metric)
	}
	var milli int64
	for _, item := range list.Items {
		milli += item.Value.MilliValue()
	}
	return float64(milli) / 1000, nil
}
