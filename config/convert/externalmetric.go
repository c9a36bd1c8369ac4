package convert

import (
	"strings"

	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/compat/cloudwatchadapter"
	"github.com/plumbline/plumbline/config/internal/strictyaml"
)

func (c *converter) externalMetric(it *item) {
	read := cloudwatchadapter.Read(strictyaml.Find(it.Root, "spec"))
	for _, problem := range read.Problems {
		it.Lose("%s: %s", strings.Join(problem.Path, "."), problem.Message)
	}
	if len(read.Problems) > 0 {
		return
	}
	backend := config.BackendSpec{CloudWatch: &cloudwatch.Settings{Region: read.Region, RoleARN: read.RoleARN}}
	metric := config.MetricSpec{Name: it.Name, Namespaces: c.scope(it), CloudWatch: &read.Query}
	reduceSeveral(it, "", &metric)
	before := len(c.document.Backends)
	if !c.add(it, "", backend, metric) {
		return
	}
	for _, warning := range read.Warnings {
		it.Note("%s", warning)
	}
	if read.RoleARN != "" {
		it.Note("the adapter will assume %s, whatever --externalmetrics-allowed-roles says", read.RoleARN)
	}
	if read.Region == "" && len(c.document.Backends) > before {
		it.Note("it has no region, and the node's is not looked up; set AWS_REGION for the adapter, or region in the backend")
	}
	if len(c.externalMetrics) == 0 {
		it.Note("a native metric refuses a selector that it cannot apply; give the HPAs as input too, to get them without theirs")
	}
	c.externalMetrics.add(metric)
}
