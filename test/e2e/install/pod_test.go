//go:build e2e

package install_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/test/testbed"
)

// pod is the adapter, run on this machine as its pod's spec says. The cluster has no nodes, so this
// file stands in for the kubelet and kube-proxy.
type pod struct {
	*testbed.Process
	*corev1.Pod
	// address is where it listens.
	address string
	// mounts has the local folder for each mount path.
	mounts map[string]string
}

// restrictedNamespace admits only pods that meet the restricted Pod Security Standard.
func restrictedNamespace(t *testing.T, name string) {
	t.Helper()
	_, err := cluster.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{})
	must(t, err)
}

// runPod starts a pod behind the Service plumbline, and waits until its probes pass. All it adds to
// the spec is a loopback address, and the service account's token as a kubeconfig.
func runPod(t *testing.T, namespace string) *pod {
	t.Helper()
	p, command := preparePod(t, namespace, 0)
	var err error
	p.Process, err = testbed.ForTest(t).Run(t.Context(), command)
	must(t, err)
	return p
}

// preparePod returns a pod and its command. Given a port, it is a replica to which the Service does
// not lead.
func preparePod(t *testing.T, namespace string, port int) (*pod, testbed.Command) {
	t.Helper()
	ctx, core := t.Context(), cluster.Client.CoreV1()
	service, err := core.Services(namespace).Get(ctx, "plumbline", metav1.GetOptions{})
	must(t, err)
	deployment, err := cluster.Client.AppsV1().Deployments(namespace).Get(ctx, "plumbline", metav1.GetOptions{})
	must(t, err)
	wanted := deployment.Spec.Template.Spec.Containers[0]
	p := &pod{mounts: map[string]string{}}
	eventually(t, func(ctx context.Context) error {
		pods, err := core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(service.Spec.Selector)})
		if err != nil {
			return err
		}
		// No pod becomes ready here, so those of earlier versions stay.
		i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Spec.Containers[0].Image == wanted.Image && slices.Equal(pod.Spec.Containers[0].Args, wanted.Args)
		})
		if i < 0 {
			return fmt.Errorf("none of the %d pods that the Service selects is of the newest version", len(pods.Items))
		}
		p.Pod = &pods.Items[i]
		return nil
	})
	if container := &p.Spec.Containers[0]; port != 0 {
		container.Args = append(container.Args, fmt.Sprint("--secure-port=", port))
		container.Ports[0].ContainerPort = int32(port)
	}
	p.address = p.addressOf(t, service.Spec.Ports[0].TargetPort)
	_, err = core.Services(namespace).Patch(ctx, service.Name, types.MergePatchType,
		[]byte(`{"spec": {"type": "ExternalName", "externalName": "localhost"}}`), metav1.PatchOptions{})
	must(t, err)

	container := p.Spec.Containers[0]
	args := slices.Clone(container.Args)
	for _, mount := range container.VolumeMounts {
		if mount.SubPath != "" {
			t.Fatalf("%s has a subPath, so the kubelet would never update it", mount.MountPath)
		}
		p.mounts[mount.MountPath] = t.TempDir()
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], mount.MountPath, p.mounts[mount.MountPath])
		}
	}
	p.syncVolumes(t)
	var env []string
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	account := existingAccount(t, namespace, p.Spec.ServiceAccountName)
	binary, err := testbed.Binary()
	must(t, err)

	var probes []string
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		get := probe.HTTPGet
		probes = append(probes, strings.ToLower(string(get.Scheme))+"://"+path.Join(p.addressOf(t, get.Port), get.Path))
	}
	return p, testbed.Command{
		Program: binary, Env: env,
		Args:  append(args, "--bind-address=127.0.0.1", "--kubeconfig="+account.Kubeconfig),
		Ready: func(ctx context.Context) error { return probe(ctx, probes...) },
	}
}

// existingAccount is cluster.ServiceAccount, which would create one that the chart forgot.
func existingAccount(t *testing.T, namespace, name string) *testbed.Identity {
	t.Helper()
	_, err := cluster.Client.CoreV1().ServiceAccounts(namespace).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	account, err := cluster.ServiceAccount(t.Context(), namespace, name)
	must(t, err)
	return account
}

func (p *pod) addressOf(t *testing.T, name intstr.IntOrString) string {
	t.Helper()
	for _, port := range p.Spec.Containers[0].Ports {
		if port.Name == name.StrVal {
			return fmt.Sprintf("127.0.0.1:%d", port.ContainerPort)
		}
	}
	t.Fatalf("the container has no port %s", &name)
	return ""
}

// syncVolumes brings the mounted files up to date, as the kubelet does about once a minute.
func (p *pod) syncVolumes(t *testing.T) {
	t.Helper()
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		volume := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		files := map[string][]byte{}
		if volume.Secret != nil {
			files = secret(t, p.Namespace, volume.Secret.SecretName).Data
		} else {
			source, err := cluster.Client.CoreV1().ConfigMaps(p.Namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
			must(t, err)
			for _, item := range volume.ConfigMap.Items {
				files[item.Path] = []byte(source.Data[item.Key])
			}
		}
		must(t, testbed.Project(p.mounts[mount.MountPath], files))
	}
}

func secret(t *testing.T, namespace, name string) *corev1.Secret {
	t.Helper()
	found, err := cluster.Client.CoreV1().Secrets(namespace).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	return found
}

// probe asks as the kubelet does: without credentials, and trusting any certificate.
func probe(ctx context.Context, urls ...string) error {
	for _, url := range urls {
		if _, err := fetch(ctx, url, ""); err != nil {
			return err
		}
	}
	return nil
}

// fetch reads a URL of a local adapter, with a token if there is one.
func fetch(ctx context.Context, url, token string) (string, error) {
	client, err := rest.HTTPClientFor(&rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %.500s", url, response.Status, body)
	}
	return string(body), err
}

func awaitAPIs(t *testing.T, apis ...testbed.API) {
	t.Helper()
	for _, api := range apis {
		must(t, cluster.WaitForAPI(t.Context(), api))
	}
}
