package convert

import (
	"strings"

	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/cloudwatchadapter"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

func (c *converter) externalMetric(it *item) {
	read := cloudwatchadapter.Read(strictyaml.Find(it.root, "spec"))
	for _, flaw := range read.Problems {
		it.lose("%s: %s", strings.Join(flaw.Path, "."), flaw.Message)
	}
	if len(read.Problems) > 0 {
		return
	}
	backend := config.BackendSpec{CloudWatch: &cloudwatch.Settings{Region: read.Region, RoleARN: read.RoleARN}}
	metric := config.MetricSpec{Name: it.name, Namespaces: c.scope(it), CloudWatch: &read.Query}
	before := len(c.Document.Backends)
	if !c.add(it, "", backend, metric) {
		return
	}
	for _, warning := range read.Warnings {
		it.note("%s", warning)
	}
	if read.RoleARN != "" {
		it.note("the adapter will assume %s, whatever --externalmetrics-allowed-roles says", read.RoleARN)
	}
	if read.Region == "" && len(c.Document.Backends) > before {
		it.note("it has no region, and the node's is not looked up; set AWS_REGION for the adapter, or region in the backend")
	}
	if len(c.externalMetrics) == 0 {
		it.note("a native metric refuses a selector that it cannot apply; give the HPAs as input too, to get them without theirs")
	}
	c.externalMetrics.add(metric)
}
