package keda

import (
	"cmp"
	"strings"

	"github.com/prometheus/sigv4"

	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/backends/prometheus"
)

// podIdentity is the cloud identity that a TriggerAuthentication names.
type podIdentity struct {
	Provider string `yaml:"provider"`
	// These are for AWS.
	RoleARN    string `yaml:"roleArn"`
	ExternalID string `yaml:"externalID"`
	// These are for Azure.
	ClientID      string `yaml:"identityId"`
	TenantID      string `yaml:"identityTenantId"`
	AuthorityHost string `yaml:"identityAuthorityHost"`
}

// azureScopes has the scope of a query, by the name of the cloud. The public one's is the default.
var azureScopes = map[string]string{
	"":                       "",
	"AZUREPUBLICCLOUD":       "",
	"AZUREUSGOVERNMENTCLOUD": "https://prometheus.monitor.azure.us/.default",
	"AZURECHINACLOUD":        "https://prometheus.monitor.azure.cn/.default",
}

// cloudIdentity sets how the adapter identifies itself to a cloud's managed Prometheus, if the trigger reads one.
func (g *trigger) cloudIdentity(settings *prometheus.Settings) {
	keyInEnv := g.take("credentialsFromEnv")+g.take("credentialsFromEnvFile") != ""
	switch provider := g.auth.PodIdentity.Provider; {
	case provider == "azure-workload" || provider == "azure":
		settings.Azure = g.azure()
	case provider == "gcp":
		settings.Google = &prometheus.Google{}
		g.Note("Google is read with the adapter's workload identity, not KEDA's; give its service account roles/monitoring.viewer")
	case g.auth.has("GoogleApplicationCredentials"):
		settings.Google = &prometheus.Google{CredentialsFile: g.file("GoogleApplicationCredentials")}
	case keyInEnv:
		settings.Google = &prometheus.Google{}
		g.lose("the Google key is in the workload's environment, which is not read; set google.credentialsFile in the backend, or use the adapter's workload identity")
	case provider != "" && provider != "none" && provider != "aws" && provider != "aws-eks":
		g.lose("podIdentity: the provider %s is not carried over; set the backend's http block by hand", message.Quote(provider))
	default:
		if region := g.awsRegion(""); region != "" {
			role, externalID := g.awsRole()
			settings.SigV4 = &sigv4.SigV4Config{Region: region, RoleARN: role, ExternalID: externalID}
		}
	}
}

func (g *trigger) azure() *prometheus.Azure {
	identity, cloud := g.auth.PodIdentity, g.take("cloud")
	scope, known := azureScopes[strings.ToUpper(cloud)]
	if !known {
		if scope = g.take("azureManagedPrometheusResourceURL"); scope == "" {
			g.lose("cloud: the scope for %s is unknown; set azure.scope in the backend", message.Quote(cloud))
		}
	}
	g.Note("Azure is read with the adapter's service account, not KEDA's; add a federated credential for it to %s, and label the adapter's pods azure.workload.identity/use=true",
		cmp.Or(identity.ClientID, "the managed identity"))
	return &prometheus.Azure{ClientID: identity.ClientID, TenantID: identity.TenantID, AuthorityHost: identity.AuthorityHost, Scope: scope}
}

// awsRole returns the role to assume. Whatever else identified KEDA to AWS gives way to the adapter's
// own identity.
func (g *trigger) awsRole() (arn, externalID string) {
	g.take("identityOwner")
	keys := g.auth.has("awsAccessKeyID", "awsAccessKeyId", "awsSecretAccessKey")
	for _, key := range []string{"awsAccessKeyID", "awsSecretAccessKey", "awsAccessKeyIDFromEnv", "awsSecretAccessKeyFromEnv"} {
		keys = g.take(key) != "" || keys
	}
	identity := g.auth.PodIdentity
	arn = cmp.Or(identity.RoleARN, g.take("awsRoleArn"))
	switch {
	case arn != "":
		g.Note("let the adapter's IAM role assume %s", message.Quote(arn))
		return arn, identity.ExternalID
	case g.auth.has("awsRoleArn"):
		g.lose("awsRoleArn is in a Secret or a ConfigMap, which is not read; write the role into the backend")
	case keys:
		g.lose("AWS access keys are not carried over; give the adapter's IAM role that access, or the backend a role to assume")
	default:
		g.Note("AWS is read with the adapter's IAM role, not KEDA's or the workload's; give it that access")
	}
	return "", ""
}

func (g *trigger) awsRegion(otherwise string) string {
	region := cmp.Or(g.take("awsRegion"), otherwise)
	if region == "" && g.auth.has("awsRegion") {
		g.lose("awsRegion is in a Secret or a ConfigMap, which is not read; write the region into the backend")
	}
	return region
}
