package keda

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

const (
	namespacedKind = "TriggerAuthentication"
	clusterKind    = "ClusterTriggerAuthentication"
	// kedaNamespace is where, by default, the Secrets of a ClusterTriggerAuthentication are.
	kedaNamespace = "keda"
)

// Authentications are TriggerAuthentications and ClusterTriggerAuthentications.
type Authentications map[authenticationID]*yaml.Node

type authenticationID struct{ namespace, name string }

// Add keeps an object if it is of one of those kinds. Namespace is the object's, if its kind has one.
func (a Authentications) Add(root *yaml.Node, namespace string) bool {
	kind := strictyaml.Text(root, "kind")
	if kind == clusterKind {
		namespace = ""
	} else if kind != namespacedKind {
		return false
	}
	a[authenticationID{namespace, strictyaml.Text(root, "metadata", "name")}] = root
	return true
}

type reference struct {
	Name string `yaml:"name"`
	Kind string `yaml:"kind"`
}

type keyReference struct {
	Parameter string `yaml:"parameter"`
	Name      string `yaml:"name"`
	Key       string `yaml:"key"`
}

// credentials say where a trigger's secrets are. Their content is never read.
type credentials struct {
	Secrets     []keyReference `yaml:"secretTargetRef"`
	ConfigMaps  []keyReference `yaml:"configMapTargetRef"`
	PodIdentity struct {
		Provider   string `yaml:"provider"`
		RoleARN    string `yaml:"roleArn"`
		ExternalID string `yaml:"externalID"`
	} `yaml:"podIdentity"`

	namespace string
}

func (g *trigger) credentials(ref *reference) credentials {
	var object struct {
		Spec credentials `yaml:"spec"`
	}
	if ref == nil {
		return object.Spec
	}
	id := authenticationID{g.Namespace, ref.Name}
	if ref.Kind == clusterKind {
		id.namespace = ""
	}
	title, root := cmp.Or(ref.Kind, namespacedKind)+" "+message.Quote(ref.Name), g.Authentications[id]
	if root == nil {
		g.lose("%s is not in the input, so the backend has no credentials; convert both together", title)
		return object.Spec
	}
	for _, mistake := range strictyaml.DecodeKnown(root, &object) {
		g.lose("%s: %s: %s", title, strings.Join(mistake.Path, "."), mistake.Message)
	}
	if spec := strictyaml.Find(root, "spec"); spec != nil {
		pairs, _ := strictyaml.Pairs(spec)
		for _, pair := range pairs {
			if !slices.Contains([]string{"secretTargetRef", "configMapTargetRef", "podIdentity"}, pair.Key) {
				g.lose("%s: the adapter cannot read %s; put those credentials in a Secret, and name its files in the backend", title, message.Quote(pair.Key))
			}
		}
	}
	object.Spec.namespace = cmp.Or(id.namespace, kedaNamespace)
	return object.Spec
}

func (c credentials) find(parameter string) (kind string, ref keyReference) {
	named := func(r keyReference) bool { return r.Parameter == parameter }
	if i := slices.IndexFunc(c.Secrets, named); i >= 0 {
		return "Secret", c.Secrets[i]
	}
	if i := slices.IndexFunc(c.ConfigMaps, named); i >= 0 {
		return "ConfigMap", c.ConfigMaps[i]
	}
	return "", keyReference{}
}

func (c credentials) has(parameters ...string) bool {
	return slices.ContainsFunc(parameters, func(parameter string) bool {
		kind, _ := c.find(parameter)
		return kind != ""
	})
}

// file returns where the adapter will find a parameter, or "" if no Secret or ConfigMap has it.
func (g *trigger) file(parameter string) string {
	kind, ref := g.auth.find(parameter)
	if kind == "" {
		return ""
	}
	// A name such as ../token would have the adapter send its own credentials to the trigger's server.
	if len(validation.IsDNS1123Subdomain(ref.Name))+len(validation.IsConfigMapKey(ref.Key)) > 0 {
		g.lose("the reference for %s is not a valid name and key", parameter)
		return ""
	}
	dir := path.Join(g.SecretsDir, g.auth.namespace, ref.Name)
	g.translation.note("mount a copy of %s %s/%s in the adapter's pods at %s", kind, g.auth.namespace, ref.Name, dir)
	return path.Join(dir, ref.Key)
}

// awsRole returns the role to assume. Whatever else identified KEDA to AWS gives way to the adapter's
// own identity.
func (g *trigger) awsRole() (arn, externalID string) {
	g.take("identityOwner")
	keys := g.auth.has("awsAccessKeyID", "awsAccessKeyId", "awsSecretAccessKey")
	for _, key := range []string{"awsAccessKeyID", "awsAccessKeyIDFromEnv", "awsSecretAccessKeyFromEnv"} {
		keys = g.take(key) != "" || keys
	}
	identity := g.auth.PodIdentity
	arn = cmp.Or(identity.RoleARN, g.take("awsRoleArn"))
	switch {
	case arn != "":
		g.translation.note("let the adapter's IAM role assume %s", message.Quote(arn))
		return arn, identity.ExternalID
	case g.auth.has("awsRoleArn"):
		g.lose("awsRoleArn is in a Secret or a ConfigMap, which is not read; write the role into the backend")
	case keys:
		g.lose("AWS access keys are not carried over; give the adapter's IAM role that access, or the backend a role to assume")
	default:
		g.translation.note("AWS is read with the adapter's IAM role, not KEDA's or the workload's; give it that access")
	}
	return "", ""
}

func (g *trigger) awsRegion() string {
	region := g.take("awsRegion")
	if region == "" && g.auth.has("awsRegion") {
		g.lose("awsRegion is in a Secret or a ConfigMap, which is not read; write the region into the backend")
	}
	return region
}
