package imports_test

import (
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

func scalingToZero(kind, metadata string) string {
	return strings.Replace(scaledObject(kind, metadata), "minReplicaCount: 1", "minReplicaCount: 0", 1)
}

func TestAConvertedQueue(t *testing.T) {
	type counts struct{ visible, inFlight, delayed float64 }
	busy := counts{30, 4, 200}
	tests := []struct {
		name, metadata string
		counts         counts
		silentFor      time.Duration
		want           outcome
	}{
		{name: "counts messages that wait or are in flight", counts: busy, want: outcome{value: 34}},
		{name: "scaleOnInFlight", metadata: `scaleOnInFlight: "false"`, counts: busy, want: outcome{value: 30}},
		{name: "scaleOnDelayed", metadata: `scaleOnDelayed: "true"`, counts: busy, want: outcome{value: 234}},
		{name: "empty", want: outcome{value: 0}},
		{name: "asleep for days", silentFor: 72 * time.Hour, want: outcome{value: 0}},
		{name: "silent with messages", counts: busy, silentFor: time.Hour, want: outcome{reason: backends.Stale}},
		{name: "above its activation", metadata: "activationQueueLength: 33", counts: busy, want: outcome{value: 34}},
		{name: "at its activation", metadata: "activationQueueLength: 34", counts: busy, want: outcome{value: 0}},
		{name: "asleep, with an activation", metadata: "activationQueueLength: 3", silentFor: 72 * time.Hour, want: outcome{value: 0}},
		{name: "silent, with an activation", metadata: "activationQueueLength: 3", counts: busy, silentFor: time.Hour, want: outcome{reason: backends.Stale}},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T) {
			r, until := rig.New(t, adapter.Options{}), time.Now().Add(-test.silentFor)
			for name, value := range map[string]float64{"Visible": test.counts.visible, "NotVisible": test.counts.inFlight, "Delayed": test.counts.delayed} {
				r.CloudWatch.Generate(cwsim.Metric{
					Namespace: "AWS/SQS", Name: "ApproximateNumberOfMessages" + name, Unit: "Count", Dimensions: map[string]string{"QueueName": "orders"},
				}, cwsim.Between(until.Add(-6*time.Hour), until, value))
			}
			got, _ := askConvertedOn(t, r, scalingToZero("aws-sqs-queue", `queueURL: "https://sqs.`+cwsim.Region+`.amazonaws.com/123456789012/orders", `+test.metadata), false)
			test.want.check(t, got)
		})
	}
}

func TestAnActivationThresholdInPromQL(t *testing.T) {
	tests := []struct {
		name, query string
		level       float64
		want        outcome
	}{
		{"above it, the value is whole", "sum(level)", 6, outcome{value: 6}},
		{"up to it, the value is 0", "sum(level)", 5, outcome{value: 0}},
		{"a series with labels, and a comment", "level # of the queue", 6, outcome{value: 6}},
		{"a scalar", "scalar(level) + 1", 5, outcome{value: 6}},
		{"a large negative value stays an error", "level", -9, outcome{reason: backends.OutOfRange}},
		{"a small one too", "level", -1, outcome{reason: backends.OutOfRange}},
		{"so does missing data", "sum(other)", 6, outcome{reason: backends.NoData}},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T) {
			r := rig.New(t, adapter.Options{})
			r.Prometheus.SetGauge(`level{queue="orders"}`, test.level)
			got, _ := askConvertedOn(t, r, scalingToZero("prometheus", `serverAddress: "`+rig.PrometheusURL+`", threshold: 10, activationThreshold: 5, query: "`+test.query+`"`), false)
			test.want.check(t, got)
		})
	}
}
