package jsonschema

// descriptions holds what an editor shows for each key, by the Go type that declares it.
var descriptions = map[string]string{
	"config.Document.apiVersion": "The version of this format.",
	"config.Document.backends":   "The systems to read from. A team's ConfigMap cannot have this key.",
	"config.Document.metrics":    "What HPAs can ask for.",

	"config.BackendSpec.name":       "What a metric's backend key calls it.",
	"config.BackendSpec.prometheus": "Makes it a Prometheus, or a server with the same query API.",
	"config.BackendSpec.cloudwatch": "Makes it Amazon CloudWatch. Write {} to take everything from the environment.",
	"config.BackendSpec.defaults":   "Values for the metrics of this backend that do not set their own.",
	"config.BackendSpec.tenants":    "Which teams may use this backend, and how they are confined.",

	"config.Defaults.maxAge":      "The default maxAge.",
	"config.Defaults.cacheFor":    "The default cacheFor, and the least that a team's metric gets.",
	"config.Defaults.minCoverage": "The default minCoverage.",
	"config.Defaults.delay":       "CloudWatch: the default delay.",

	"config.Tenants.namespaces":        `The namespaces whose teams may use this backend, or ["*"]. None by default.`,
	"config.Tenants.enforceLabel":      "Prometheus: a label that is forced to the team's namespace in every selector.",
	"config.Tenants.enforceDimensions": `CloudWatch: patterns that every metric of a team must match, such as {QueueName: "<<namespace>>-*"}.`,

	"config.MetricSpec.name":       "What the HPA asks for. An external name matches in any letter case.",
	"config.MetricSpec.backend":    "The name of a backend. By default, the first of its kind.",
	"config.MetricSpec.object":     "Makes it a custom metric of a resource. Without it, the metric is external.",
	"config.MetricSpec.namespaces": "The namespaces that may read it. All by default.",
	"config.MetricSpec.prometheus": "A PromQL query.",
	"config.MetricSpec.cloudwatch": "One CloudWatch metric, or an expression.",

	"config.Policy.reduce":      "How several series become one number. By default there must be exactly one. each serves every series of an external metric.",
	"config.Policy.min":         "The least plausible value, for each series and for the total. 0 by default.",
	"config.Policy.max":         "The greatest plausible value, for each series and for the total.",
	"config.Policy.maxAge":      "How old a sample may be. Prometheus: 2m. CloudWatch: 5m or three periods, whichever is longer.",
	"config.Policy.minCoverage": "The share of the load, from 0 to 1, that must be there for a value to lower a workload. 0.9 by default; 0 accepts any.",
	"config.Policy.onEmpty":     "What an empty result gives. zero needs zeroIf.",
	"config.Policy.onNaN":       "What NaN gives. zero needs zeroIf.",
	"config.MetricSpec.zeroIf":  "The proof that empty means idle: a PromQL query, another CloudWatch metric, lastWasZero (CloudWatch) or always.",
	"config.Policy.cacheFor":    "How long a reading is reused. Prometheus: 5s. CloudWatch: one period, at most 60s. 0s turns the cache off.",
	"config.Policy.fallback":    "Lifts the workload to a number of replicas while the metric keeps failing.",

	"config.Object.resource": "The plural and the group, such as pods or ingresses.networking.k8s.io.",
	"config.Object.label":    "The result label that names each object. Without it, the one result describes the one object asked for.",

	"config.Fallback.after":    "How long the metric must have failed without a break. 0s by default.",
	"config.Fallback.replicas": "The number of replicas to scale up to. A fallback never scales down.",
	"config.Fallback.except":   "Reasons that do not count as failing, such as NoData and Stale for a metric that is empty while idle.",

	"prometheus.Settings.url":     "The server's address. A path prefix and query parameters are kept.",
	"prometheus.Settings.timeout": "The limit on one call, of which an audit makes a few. 5s by default.",
	"prometheus.Settings.method":  "GET or POST. By default POST, and GET where that is refused.",
	"prometheus.Settings.http":    "Prometheus's own HTTP client settings, as spelled there. Relative paths start at this file's folder.",
	"prometheus.Settings.sigv4":   "Prometheus's own settings for signing requests to Amazon Managed Service for Prometheus.",
	"prometheus.Settings.azure":   "Signs in to Azure Monitor's managed Prometheus with the pod's workload identity. Write {} to take everything from the environment.",
	"prometheus.Settings.google":  "Signs in to Google Cloud Managed Service for Prometheus. Write {} for the pod's workload identity.",

	"prometheus.Azure.clientId":      "The identity's client id. AZURE_CLIENT_ID by default.",
	"prometheus.Azure.tenantId":      "The identity's tenant. AZURE_TENANT_ID by default.",
	"prometheus.Azure.tokenFile":     "The service account token to exchange. AZURE_FEDERATED_TOKEN_FILE by default.",
	"prometheus.Azure.authorityHost": "The URL of Microsoft Entra ID. By default AZURE_AUTHORITY_HOST, or that of the public cloud.",
	"prometheus.Azure.scope":         "What the token is for. https://prometheus.monitor.azure.com/.default by default.",

	"prometheus.Google.credentialsFile": "A service account key or a workload identity federation file. By default, Application Default Credentials.",

	"prometheus.Spec.query":    "PromQL. A matcher's value may hold <<namespace>>, <<name>>, or any <<key>> of the HPA's selector.",
	"prometheus.Spec.filters":  "The label keys that an HPA's selector may add as matchers.",
	"prometheus.Spec.validIf":  "A query that must return something, or the answer is GuardFailed.",
	"prometheus.Spec.verbatim": "Sends the queries as written, as for MetricsQL. The value's age is then unknown, unless validIf guards it. Not for teams.",

	"cloudwatch.Settings.region":     "The AWS region. By default, that of the SDK's environment.",
	"cloudwatch.Settings.roleArn":    "An IAM role to assume.",
	"cloudwatch.Settings.externalId": "The external id that roleArn's trust policy asks for.",
	"cloudwatch.Settings.endpoint":   "A URL to use in place of the region's own.",
	"cloudwatch.Settings.timeout":    "The limit on one fetch. 5s by default.",

	"cloudwatch.Spec.expression": "Metric math over inputs, a SEARCH, or a Metrics Insights query.",
	"cloudwatch.Spec.inputs":     "The metrics that the expression refers to, by id.",

	"cloudwatch.Metric.namespace":  "The CloudWatch namespace, such as AWS/SQS.",
	"cloudwatch.Metric.metricName": "The metric's name, in its exact letter case.",
	"cloudwatch.Metric.dimensions": "The whole set that the metric is published with, or {} for none. A value may hold placeholders.",
	"cloudwatch.Metric.stat":       "The statistic, such as Average, Sum, Maximum or p99.",
	"cloudwatch.Metric.unit":       "The unit that the metric is published in. Any other is then an error.",
	"cloudwatch.Metric.period":     "The length of one datapoint. 60s by default.",
	"cloudwatch.Metric.delay":      "How long a period may go on filling after its end. 3m for Sum, SampleCount, Maximum, expressions and zeroIf metrics, else 0s.",
	"cloudwatch.Metric.region":     "Another region than the backend's. Not for teams.",
	"cloudwatch.Metric.accountId":  "A source account, read from a monitoring account. Not for teams.",

	"cloudwatch.Input.onEmpty": "What this input gives when it is empty. zero needs zeroIf.",
	"cloudwatch.Input.zeroIf":  "The proof that this input is idle: another metric, lastWasZero or always.",
}
