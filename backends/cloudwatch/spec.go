// Package cloudwatch reads Amazon CloudWatch.
//
// [Compile] validates a metric (compile.go), and a request resolves it to a query (resolve.go) within
// what its team may read (tenant.go). A fetch reports the recent periods of the result and of all that
// it is made of (fetch.go); the adapter chooses among them. Plain metrics of one team share calls
// (batch.go), and an expression has one of its own (evaluate.go). CloudWatch answers a mistake just as
// it answers an idle metric, so an empty source is compared with its past (empty.go) and with the
// metrics that exist (diagnose.go). A replay makes the same fetches from data read in bulk (history.go).
package cloudwatch

import "github.com/plumbline/plumbline/backends"

// Settings is a backend's cloudwatch block.
type Settings struct {
	// Region is empty to take it from the SDK's environment, never from instance metadata.
	Region     string `yaml:"region,omitempty"`
	RoleARN    string `yaml:"roleArn,omitempty"`
	ExternalID string `yaml:"externalId,omitempty"`
	Endpoint   string `yaml:"endpoint,omitempty"`
	// Timeout bounds one fetch. Zero means five seconds.
	Timeout backends.Duration `yaml:"timeout,omitempty"`
}

// Spec is a metric's cloudwatch block: one metric, or an expression.
type Spec struct {
	Metric `yaml:",inline"`
	// Expression is metric math over Inputs, a SEARCH, or a Metrics Insights query.
	Expression string           `yaml:"expression,omitempty"`
	Inputs     map[string]Input `yaml:"inputs,omitempty"`
}

// Metric names one CloudWatch metric, and how to read it.
type Metric struct {
	Namespace  string `yaml:"namespace,omitempty"`
	MetricName string `yaml:"metricName,omitempty"`
	// Dimensions is nil if left out, and empty for a metric that has none.
	Dimensions backends.Labels    `yaml:"dimensions,omitempty"`
	Stat       string             `yaml:"stat,omitempty"`
	Unit       string             `yaml:"unit,omitempty"`
	Period     backends.Duration  `yaml:"period,omitempty"`
	Delay      *backends.Duration `yaml:"delay,omitempty"`
	Region     string             `yaml:"region,omitempty"`
	AccountID  string             `yaml:"accountId,omitempty"`
}

// Input is a metric that an expression refers to by its id.
type Input struct {
	Metric  `yaml:",inline"`
	OnEmpty backends.Action `yaml:"onEmpty,omitempty"`
	ZeroIf  *ZeroIf         `yaml:"zeroIf,omitempty"`
}

// ZeroIf is a keyword, or a metric that inherits whatever it leaves out.
type ZeroIf = backends.ZeroIf[Metric]
