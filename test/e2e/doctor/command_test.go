//go:build e2e

package doctor_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plumbline/plumbline/adapter/tools/doctor"
	"github.com/plumbline/plumbline/test/testbed"
)

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: list(group), Resources: list(resource), Verbs: verbs}
}

// viewRules are the part of the built-in role "view" that doctor uses.
var viewRules = list(
	rule("autoscaling", "horizontalpodautoscalers", "get", "list"), rule("apps", "deployments/scale", "get"), rule("", "pods", "list"))

// tenant returns a user who may do this, in the scene's namespace only. The first rule must let it
// get the HPA.
func (s *scene) tenant(rules ...rbacv1.PolicyRule) *testbed.Identity {
	s.t.Helper()
	ctx, rbac, meta := s.t.Context(), cluster.Client.RbacV1(), metav1.ObjectMeta{Name: "tenant"}
	id, err := cluster.ServiceAccount(ctx, s.namespace, meta.Name)
	must(s.t, err)
	_, err = rbac.Roles(s.namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{})
	must(s.t, err)
	_, err = rbac.RoleBindings(s.namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name},
		Subjects: list(rbacv1.Subject{Kind: rbacv1.UserKind, Name: id.User}),
	}, metav1.CreateOptions{})
	must(s.t, err)
	must(s.t, testbed.Eventually(ctx, func(ctx context.Context) error {
		_, err := id.Client.AutoscalingV2().HorizontalPodAutoscalers(s.namespace).Get(ctx, name, metav1.GetOptions{})
		return err
	}))
	return id
}

func says(text string, parts ...string) error {
	flat := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(flat, strings.TrimSpace(part)) {
			return fmt.Errorf("want %q in:\n%s", part, text)
		}
	}
	return nil
}

func TestAMissingPermissionStopsOnlyItsOwnCheck(t *testing.T) {
	t.Parallel()
	t.Run("a healthy HPA whose metric the user may not read", func(t *testing.T) {
		t.Parallel()
		s := newScene(t, level).start()
		must(t, s.WaitForActive(t.Context()))
		tenant := s.tenant(viewRules...)
		expectation{list("warning NotChecked"), list(`cannot list resource "level"`)}.await(t, tenant, s)
		must(t, says(plumbline(t, tenant, "doctor", "-n", s.namespace).stdout,
			`cannot list resource "apiservices"`, "not fully checked", "Some checks could not be made."))
	})
	t.Run("requests are checked without the metrics", func(t *testing.T) {
		t.Parallel()
		s := newScene(t, cpu)
		s.pod.Containers[0].Resources = corev1.ResourceRequirements{}
		expectation{list("problem MissingRequests", "warning NotChecked"), nil}.await(t, s.start().tenant(viewRules...), s)
	})
	t.Run("who may only get the HPA is told what the controller says", func(t *testing.T) {
		t.Parallel()
		s := newScene(t, testbed.ExternalMetric("silent", "", testbed.AverageValue("10"))).start()
		expectation{list("problem ControllerFailing", "warning NotChecked", "warning NotChecked"), list("NoData: ", "deployments/scale")}.
			await(t, s.tenant(rule("autoscaling", "horizontalpodautoscalers", "get")), s)
	})
}

func TestTheDocumentedRoleAllowsEveryCheck(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/reference.md")
	must(t, err)
	var role rbacv1.ClusterRole
	must(t, yaml.UnmarshalStrict(regexp.MustCompile("(?s)apiVersion: rbac[^`]*").Find(page), &role))

	s := newScene(t, level, hits, busy, cpu).start()
	user, err := cluster.ServiceAccount(t.Context(), s.namespace, "doctor")
	must(t, err)
	must(t, cluster.Grant(t.Context(), user, role.Rules...))
	must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		return says(plumbline(t, user, "doctor", "-n", s.namespace, name).String()+"END", "No problem found in 1 HPA. END")
	}))
}

func TestTheReport(t *testing.T) {
	t.Parallel()
	s := newScene(t, cpu, level, testbed.ExternalMetric("silent", "", testbed.AverageValue("10"))).start()
	must(t, s.WaitForActive(t.Context()))
	must(t, s.Holds(t.Context(), 2, 2))

	run := plumbline(t, cluster.Identity, "doctor", "-n", s.namespace, "hpa/"+name)
	t.Log(run)
	want := `METRICS API                      STATE      SERVED BY
v1beta1.metrics.k8s.io           available  old-adapter (Service kube-system/stand-in)
v1beta2.custom.metrics.k8s.io    available  Service plumbline/plumbline-xxxxx
v1beta1.custom.metrics.k8s.io    available  Service plumbline/plumbline-xxxxx
v1beta1.external.metrics.k8s.io  available  Service plumbline/plumbline-xxxxx

` + s.namespace + `/web: not healthy
  Deployment/web at 2 replicas (min 1, max 10)
  METRIC               TYPE      LIVE       HPA SHOWS  TARGET  ASKS FOR
  cpu                  Resource  50%        50%        50%     2
  level{queue=orders}  External  10/pod     10/pod     10/pod  2
  silent               External  no answer  <unknown>  10/pod  -
  problem MetricFailing in silent
`
	got := regexp.MustCompile(`plumbline-\w{5}`).ReplaceAllString(run.stdout, "plumbline-xxxxx")
	if diff := cmp.Diff(want, got[:min(len(want), len(got))]); diff != "" || run.status != 1 || run.stderr != "" {
		t.Errorf("%s\n%s", diff, run)
	}
	readable(t, run)

	args := list("doctor", "-n", s.namespace, "-o", "json")
	if diff := cmp.Diff(plumbline(t, cluster.Identity, args...).stdout, plumbline(t, cluster.Identity, args...).stdout); diff != "" {
		t.Errorf("the JSON changed between two runs:\n%s", diff)
	}

	all := plumbline(t, cluster.Identity, "doctor", "-A", "--wait=0", "-o", "json")
	found := false
	for _, d := range decode[doctor.Report](t, all).HPAs {
		found = found || d.Namespace == s.namespace
	}
	if !found || all.status != 1 {
		t.Errorf("-A does not report %s: %s", s.namespace, all)
	}
	readable(t, plumbline(t, cluster.Identity, "doctor", "-A", "--wait=0"))
}

// readable checks what a pipe should get: at most 100 columns, and no colour.
func readable(t *testing.T, run outcome) {
	t.Helper()
	for line := range strings.Lines(run.stdout) {
		if len(line) > 101 || strings.Contains(line, "\x1b") {
			t.Errorf("unreadable line %q", line)
		}
	}
}

func TestMistakesOnTheCommandLine(t *testing.T) {
	t.Parallel()
	s := newScene(t, level).start()
	for _, tt := range []struct {
		name   string
		who    *testbed.Identity
		args   []string
		status int
		want   string
	}{
		{"no kubeconfig", nil, list("doctor"), 1, "no cluster is configured"},
		{"--kubeconfig in place of the variable", nil, list("doctor", "--kubeconfig", cluster.Kubeconfig, "--context=testbed"), 0, "Namespace default has no HPAs"},
		{"an unknown context", cluster.Identity, list("doctor", "--context=prod"), 1, `"prod" does not exist`},
		{"a misspelled HPA", cluster.Identity, list("doctor", "-n", s.namespace, "webb"), 1, `did you mean "web"?`},
		{"a name with -A", cluster.Identity, list("doctor", "-A", name), 1, "name its namespace with -n"},
		{"no right to list HPAs", cluster.Identity, list("doctor", "--as=nobody"), 1, `User "nobody" cannot list resource "horizontalpodautoscalers"`},
		{"compare without a configuration", cluster.Identity, list("compare"), 1, "--config"},
		{"a tolerance without its unit", cluster.Identity, list("compare", "--tolerance=10"), 1, "such as 10%"},
		{"an unknown API", cluster.Identity, list("compare", "--apis=cpu"), 1, "give any of external, custom and resource"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			run := plumbline(t, tt.who, tt.args...)
			if err := says(run.stdout+run.stderr, tt.want); err != nil || run.status != tt.status {
				t.Errorf("want status %d and %q; %s", tt.status, tt.want, run)
			}
		})
	}
}
