//go:build e2e

package install_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plumbline/plumbline/test/testbed"
)

// tryRender runs `helm template`.
func tryRender(t *testing.T, values string, flags ...string) (string, error) {
	t.Helper()
	return shell{}.try("helm", append([]string{
		"template", "plumbline", chart, "-n", "default", "-f", write(t, values),
	}, flags...)...)
}

func render(t *testing.T, values string, flags ...string) string {
	t.Helper()
	manifests, err := tryRender(t, values, flags...)
	must(t, err)
	return manifests
}

// object decodes one of the manifests.
func object[T any](t *testing.T, manifests, kind, name string) (found T) {
	t.Helper()
	for document := range strings.SplitAfterSeq(manifests, "\n---") {
		document = strings.TrimSuffix(document, "---")
		var head metav1.PartialObjectMetadata
		must(t, yaml.Unmarshal([]byte(document), &head))
		if head.Kind == kind && head.Name == name {
			must(t, yaml.Unmarshal([]byte(document), &found))
			return found
		}
	}
	t.Fatalf("there is no %s %s in:\n%s", kind, name, manifests)
	return found
}

func TestTheChartPassesLint(t *testing.T) {
	shell{}.run(t, "helm", "lint", "--strict", chart)
}

func TestTheChartRefuses(t *testing.T) {
	const dimension = "config: {metrics: [{name: a, cloudwatch: {dimensions: %s}}]}"
	for _, test := range []struct{ name, values, want string }{
		{"an unknown value", "replicaCount: 3", "replicaCount"},
		{"an unknown nested value", "serviceMonitor: {enable: true}", "enable"},
		{"an unknown API", "apis: [cpu]", "apis"},
		{"no API", "apis: []", "apis"},
		{"every resource", `rbac: {resources: ["*"]}`, "resources"},
		{"two configurations", "{config: {metrics: []}, existingConfigMap: {name: mine}}", "keep one of them"},
		{"text that is no YAML", `config: "metrics: [a"`, "config is not a YAML mapping"},
		{"a dimension that Helm has rounded", fmt.Sprintf(dimension, "{Version: 1.10}"), "config.metrics[0].cloudwatch.dimensions.Version: Helm read this as 1.1,"},
		{"a dimension that Helm took for a boolean", fmt.Sprintf(dimension, "[{name: Canary, value: yes}]"), "dimensions[0].value: Helm read this as true"},
		{"an account id that lost its zero", "config: {metrics: [{cloudwatch: {accountId: 012345678901}}]}", "accountId: Helm read this as 12345678901"},
		{"a feature's flag without its permissions", "extraArgs: [--watch-configmaps=true]", "use the value watchConfigMaps"},
		{"roles for a feature that is off", "externalMetricsAllowedRoles: ['*']", "set watchExternalMetrics too"},
		{"a shutdown that would be cut short", "shutdownDelaySeconds: 25", "must be at least 35"},
		{"a memory limit in thousandths of a byte", "resources: {limits: {memory: 512m}}", "512m is no usable size"},
		{"an own Secret without a name", "tls: {source: secret}", "tls.secret.name is required"},
		{"an own Secret without a CA", "tls: {source: secret, secret: {name: mine}}", "found no ca.crt in the Secret default/mine"},
		{"an adapter that registers without its roles", "{apiService: {managedBy: adapter}, rbac: {create: false}}", "needs the chart's roles"},
		{"an extra object without a kind", "extraObjects: [{apiVersion: v1}]", "kind"},
		{"an unknown alert", "prometheusRule: {enabled: true, disabled: [PlumblineDown]}", `there is no alert "PlumblineDown"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := tryRender(t, test.values)
			wantRefusal(t, err, test.want)
		})
	}
}

func TestConfigurationSurvivesTheChart(t *testing.T) {
	const text = `apiVersion: plumbline/v1
# {{ .Release.Name }}
backends: [{name: aws, cloudwatch: {region: eu-west-1}}, {name: prom, prometheus: {url: "http://127.0.0.1:9090"}}]
metrics:
  - name: versions
    cloudwatch: {namespace: Shop, metricName: Orders, stat: Sum, accountId: 012345678901, dimensions: {Version: 1.10, Canary: yes}}
  - name: jobs
    prometheus:
      query: |
        sum(jobs{namespace="<<namespace>>", note=~"{{ fail }}\\d+ é"})
`
	windows := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	for _, test := range []struct {
		name  string
		flags []string
		want  string
	}{
		{"none is an empty one", nil, "apiVersion: plumbline/v1\n"},
		{"a file keeps every byte", []string{"--set-file", "config=" + write(t, text)}, text},
		{"a file from Windows keeps every byte", []string{"--set-file", "config=" + write(t, windows)}, windows},
		{"a mapping keeps its meaning", []string{"-f", write(t, `
config:
  backends: [{name: aws, cloudwatch: {region: eu-west-1}}]
  metrics:
    - {name: a, max: 50000000, cloudwatch: {namespace: Shop, metricName: "{{ fail }}", stat: Sum, accountId: 123456789012, dimensions: {}}}
    - {name: b, cloudwatch: {namespace: Shop, metricName: B, stat: Sum, accountId: "012345678901", dimensions: {Team: <<namespace>>, Version: "1.10"}}}
`)}, `apiVersion: plumbline/v1
backends:
- cloudwatch:
    region: eu-west-1
  name: aws
metrics:
- cloudwatch:
    accountId: 123456789012
    dimensions: {}
    metricName: '{{ fail }}'
    namespace: Shop
    stat: Sum
  max: 50000000
  name: a
- cloudwatch:
    accountId: "012345678901"
    dimensions:
      Team: <<namespace>>
      Version: "1.10"
    metricName: B
    namespace: Shop
    stat: Sum
  name: b
`},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := object[corev1.ConfigMap](t, render(t, "", test.flags...), "ConfigMap", "plumbline").Data["config.yaml"]
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			binary, err := testbed.Binary()
			must(t, err)
			shell{}.run(t, binary, "check", "--config", write(t, got))
		})
	}
}

func TestPermissionsFollowTheFeatures(t *testing.T) {
	const (
		hpas  = "list,watch horizontalpodautoscalers.autoscaling"
		scale = "get */scale.*"
		pods  = "list,watch pods"
		load  = "{name: load, object: {resource: pods, label: pod}}"
	)
	for _, test := range []struct {
		name, values string
		want         []string
	}{
		{"by default, only HPAs and their workloads", "", nil},
		{"a fallback", "config: {metrics: [{name: a, fallback: {replicas: 2}}]}", []string{scale}},
		{"a metric of pods", "config: {metrics: [" + load + "]}", []string{pods}},
		{"a metric of pods, as text", `config: "\ufeffkind: Other\r\n---\r\nmetrics: [` + load + `]\r\n"`, []string{pods}},
		{"none while the custom API is off", "{apis: [external], config: {metrics: [" + load + "]}}", nil},
		{"none for a metric without a label, or of namespaces",
			"config: {metrics: [{object: {resource: services}}, {object: {resource: Namespace, label: ns}}]}", nil},
		{"none for faulty metrics, which harm no other",
			`config: {metrics: [word, null, {object: pods}, {object: {resource: "*", label: a}}, ` + load + "]}", []string{pods}},
		{"resources as the adapter reads them",
			"{config: {metrics: [{object: {resource: Ingress, label: a}}, " + load + "]}, rbac: {resources: [Pod, deployments, queues.example.com]}}",
			[]string{"list,watch deployments.apps", "list,watch ingresses.networking.k8s.io", pods, "list,watch queues.example.com"}},
		{"the overrides of prometheus-adapter's rules",
			"config: {rules: [{resources: {overrides: {ns: {resource: namespace}, pod: {resource: pod}, app: {group: apps, resource: deployment}}}}]}",
			[]string{"list,watch deployments.apps", pods}},
		{"none for its external rules", "config: {externalRules: [{resources: {overrides: {pod: {resource: pod}}}}]}", nil},
		{"CPU and memory", "apis: [resource]", []string{"list,watch nodes", pods}},
		{"none for resourceRules until that API is asked for", "config: {resourceRules: {window: 1m}}", nil},
		{"a ConfigMap that may have a fallback", "existingConfigMap: {name: mine}", []string{scale}},
		{"team ConfigMaps", "watchConfigMaps: true", []string{scale, "list,watch namespaces", "list,watch configmaps", "create events"}},
		{"ExternalMetric objects", "watchExternalMetrics: true", []string{"list,watch namespaces", "list,watch externalmetrics.metrics.aws"}},
		{"HPA annotations", "watchHPAAnnotations: true", []string{scale}},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			for _, rule := range object[rbacv1.ClusterRole](t, render(t, test.values), "ClusterRole", "plumbline").Rules {
				resource := schema.GroupResource{Group: strings.Join(rule.APIGroups, ","), Resource: strings.Join(rule.Resources, ",")}
				got = append(got, strings.Join(rule.Verbs, ",")+" "+resource.String())
			}
			if diff := cmp.Diff(append([]string{hpas, "list,watch deployments,statefulsets.apps"}, test.want...), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestGoStaysUnderTheMemoryLimit(t *testing.T) {
	for _, test := range []struct {
		name, values string
		want         []string
	}{
		{"by default", "", []string{"460MiB"}},
		{"a fraction", "resources: {limits: {memory: 1.5Gi}}", []string{"1382MiB"}},
		{"a decimal unit", "resources: {limits: {memory: 1G}}", []string{"858MiB"}},
		{"bytes", "resources: {limits: {memory: 268435456}}", []string{"230MiB"}},
		{"no limit", "resources: {limits: null}", nil},
		{"no resources", "resources: null", nil},
		{"the user's own setting", "env: [{name: GOMEMLIMIT, value: 100MiB}]", []string{"100MiB"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			for _, variable := range object[appsv1.Deployment](t, render(t, test.values), "Deployment", "plumbline").Spec.Template.Spec.Containers[0].Env {
				got = append(got, variable.Value)
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("GOMEMLIMIT is %q, want %q", got, test.want)
			}
		})
	}
}

// cert-manager does not run here, so this follows the references that it would.
func TestCertManagerIssuesWhatThePodsMount(t *testing.T) {
	type issued struct {
		Spec struct {
			SecretName string
			DNSNames   []string
			IssuerRef  struct{ Kind, Name string }
			CA         struct{ SecretName string }
		}
	}
	const values = "{apiService: {managedBy: chart}, tls: {source: certManager, certManager: {issuerRef: %s}}}"
	manifests := render(t, fmt.Sprintf(values, "{}"))
	api := object[metav1.PartialObjectMetadata](t, manifests, "APIService", "v1beta1.external.metrics.k8s.io")
	name := strings.TrimPrefix(api.Annotations["cert-manager.io/inject-ca-from"], "default/")
	serving := object[issued](t, manifests, "Certificate", name).Spec
	mounted := object[appsv1.Deployment](t, manifests, "Deployment", "plumbline").Spec.Template.Spec.Volumes[1].Secret.SecretName
	if serving.SecretName != mounted || !slices.Equal(serving.DNSNames, []string{"plumbline.default.svc"}) {
		t.Errorf("the certificate is %+v, and the pods mount %s", serving, mounted)
	}
	ca := object[issued](t, manifests, "Certificate", "plumbline-ca").Spec
	if signer := object[issued](t, manifests, serving.IssuerRef.Kind, serving.IssuerRef.Name).Spec.CA; signer.SecretName != ca.SecretName {
		t.Errorf("the issuer signs with %s, and the CA is in %s", signer.SecretName, ca.SecretName)
	}
	object[issued](t, manifests, ca.IssuerRef.Kind, ca.IssuerRef.Name)

	manifests = render(t, fmt.Sprintf(values, "{kind: ClusterIssuer, name: company}"))
	if issuer := object[issued](t, manifests, "Certificate", name).Spec.IssuerRef; issuer.Name != "company" || strings.Contains(manifests, "plumbline-ca") {
		t.Errorf("given an issuer, the chart uses %+v or still makes its own", issuer)
	}
}

func TestTheAPIServicesTrustTheCAOfAnOwnSecret(t *testing.T) {
	kubectl(t, "-n", "default", "create", "secret", "generic", "own-tls", "--from-literal=ca.crt=the CA")
	t.Cleanup(func() { kubectl(t, "-n", "default", "delete", "secret", "own-tls") })
	manifests := render(t, "tls: {source: secret, secret: {name: own-tls}}", "--dry-run=server")
	api := object[struct{ Spec struct{ CABundle []byte } }](t, manifests, "APIService", "v1beta2.custom.metrics.k8s.io")
	if got := string(api.Spec.CABundle); got != "the CA" {
		t.Errorf("caBundle is %q", got)
	}
}

func TestKubernetesAcceptsTheOtherOptions(t *testing.T) {
	const ca = "-----BEGIN CERTIFICATE-----"
	manifests := render(t, `
image: {repository: team/plumbline, digest: "sha256:`+strings.Repeat("ab", 32)+`"}
imagePullSecrets: [{name: pull}]
existingConfigMap: {name: mine, key: metrics.yaml}
tls: {source: secret, secret: {name: my-tls, caBundle: "`+ca+`"}}
debugPage: {enabled: true}
serviceAccount: {name: scaler, annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/plumbline"}}
envFrom: [{secretRef: {name: aws}}]
extraVolumes: [{name: token, secret: {secretName: token}}]
extraVolumeMounts: [{name: token, mountPath: /token}]
strategy: {type: Recreate}
podDisruptionBudget: {maxUnavailable: 50%}
hostNetwork: true
commonLabels: {team: platform, app.kubernetes.io/name: other}
podLabels: {tier: "1"}
podAnnotations: {note: text}
priorityClassName: system-cluster-critical
tolerations: [{operator: Exists}]
affinity: {nodeAffinity: {}}
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
networkPolicy: {enabled: true, from: [{namespaceSelector: {}}], egress: [{ports: [{port: 443}]}]}
dashboard: {enabled: true}
`)
	kubectl(t, "create", "--dry-run=server", "--validate=strict", "-f", write(t, manifests))
	for _, want := range []string{
		"team/plumbline@sha256:abab", "name: pull", `key: "metrics.yaml"`, `secretName: "my-tls"`, "caBundle: LS0tLS1CRUdJTi",
		"--debug-address=127.0.0.1:8080", "serviceAccountName: scaler", "role/plumbline", "secretRef:", "mountPath: /token",
		"maxUnavailable: 50%", "hostNetwork: true", "team: platform", `tier: "1"`, "note: text", "system-cluster-critical",
		"operator: Exists", "nodeAffinity", "topologyKey: rack", "[Ingress, Egress]", "namespaceSelector", "grafana_dashboard",
	} {
		if !strings.Contains(manifests, want) {
			t.Errorf("the manifests lack %q", want)
		}
	}
}
