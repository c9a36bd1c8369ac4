package keda

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
)

const defaultQueueLength = 5

var (
	queueName = regexp.MustCompile(`^[\w-]{1,80}(\.fifo)?$`)
	queueHost = regexp.MustCompile(`^(?:https?://)?sqs(?:-fips)?\.([a-z0-9-]+)\.`)
)

// sqs reads from CloudWatch the counts that KEDA asks of the queue itself.
func (g *trigger) sqs() {
	address, queue, account := g.queue()
	region := ""
	if host := queueHost.FindStringSubmatch(address); host != nil {
		region = host[1]
	}
	settings := &cloudwatch.Settings{Region: g.awsRegion(region)}
	settings.RoleARN, settings.ExternalID = g.awsRole()
	// An emulator has one address for every service, and AWS has one for each.
	if endpoint := g.take("awsEndpoint"); strings.Contains(endpoint, "sqs") {
		g.note("awsEndpoint is that of SQS, and is left out; if CloudWatch needs one too, set endpoint in the backend")
	} else {
		settings.Endpoint = endpoint
	}

	query := &cloudwatch.Spec{Inputs: map[string]cloudwatch.Input{}}
	var terms []string
	count := func(id, name string) {
		terms = append(terms, id)
		query.Inputs[id] = cloudwatch.Input{
			Metric: cloudwatch.Metric{
				Namespace: "AWS/SQS", MetricName: name, Dimensions: backends.Labels{{Name: "QueueName", Value: queue}}, Stat: "Maximum", Unit: "Count",
			},
			// A queue stops publishing after six idle hours. One that falls silent with messages stays an error.
			OnEmpty: backends.OnZero, ZeroIf: &cloudwatch.ZeroIf{Text: backends.LastWasZero},
		}
	}
	count("visible", "ApproximateNumberOfMessagesVisible")
	if on, given := g.flag("scaleOnInFlight"); on || !given {
		count("inFlight", "ApproximateNumberOfMessagesNotVisible")
	}
	if on, _ := g.flag("scaleOnDelayed"); on {
		count("delayed", "ApproximateNumberOfMessagesDelayed")
	}
	query.Expression = strings.Join(terms, " + ")
	g.backend.CloudWatch, g.metric.CloudWatch, g.emptyWasValue = settings, query, true
	if g.broken {
		return
	}
	g.note("the queue is read from CloudWatch, which is minutes behind it; after six idle hours the queue publishes nothing, which counts as 0, and new messages can then take 15 minutes to show")
	g.note("the adapter needs CloudWatch's permissions, not those of SQS, in %s", account)
}

// queue reads queueURL, which may also be a bare name. Its error repeats no URL, which may hold a secret.
func (g *trigger) queue() (address, name, account string) {
	address, account = g.take("queueURL"), "the queue's account"
	if address == "" && g.take("queueURLFromEnv") != "" {
		g.fail("queueURLFromEnv names a variable of the workload, which is not read; write its value as queueURL")
		return "", "", ""
	}
	name = address
	if parsed, err := url.ParseRequestURI(address); err == nil {
		if parts := strings.Split(parsed.Path, "/"); len(parts) == 3 {
			name, account = parts[2], "account "+parts[1]
		}
	}
	if !queueName.MatchString(name) {
		g.fail("queueURL must be a queue's name, or a URL that ends in /ACCOUNT/NAME")
	}
	return address, name, account
}
