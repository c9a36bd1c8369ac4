package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/internal/caution"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

const (
	// fallbackSuffix ends Plumbline's error while the workload is at or above its fallback.
	fallbackSuffix = " replicas is in force)"
	// warmUp is how long a ready pod may go without a value: a few scrapes, and a rate's window.
	warmUp = 5 * time.Minute
)

// checkMetric records what is wrong with one metric, and returns its row of the report.
func (c *checker) checkMetric(m metric) reading {
	first := len(c.findings)
	var fails bool
	switch {
	case c.checkContainer(m):
		fails = true
	case m.err != nil:
		lacking := c.checkRequests(m)
		fails = c.checkError(m) || lacking
	default:
		fails = c.checkRequests(m)
		c.checkAnswer(m)
	}
	row := c.read(m)
	if row.fails = fails; fails {
		row.Replicas = nil
	}
	c.checkValueTarget(m, row)
	c.checkCautions(m)
	for i := first; i < len(c.findings); i++ {
		c.findings[i].Metric = m.String()
	}
	return row
}

// checkError reports whether the controller meets the same error.
func (c *checker) checkError(m metric) bool {
	_, unsendable := errors.AsType[*autoscaler.SelectorError](m.err)
	unknown, isUnknown := errors.AsType[*hpaclient.KindError](m.err)
	switch {
	case unsendable:
		c.problem(unsendableSelector,
			"a selector holds only label values: at most 63 letters, digits, dots, dashes and underscores. "+
				"Put an ARN, a URL or a path in the adapter's configuration", "%v", m.err)
	case isUnknown && unknown.Instead != "":
		c.problem(unknownObjectKind, "set describedObject.apiVersion to "+unknown.Instead, "%v", unknown)
	case isUnknown:
		c.problem(unknownObjectKind, "correct describedObject, or install the CRD of that kind", "%v", unknown)
	case m.api.State == hpaclient.Missing:
		c.problem(apiMissing, installFix(m.api.Group), "%v", &hpaclient.APIError{API: m.api}).shared = true
	case m.api.State == hpaclient.Unavailable:
		c.problem(apiUnavailable, repairFix(m.api), "%v", &hpaclient.APIError{API: m.api}).shared = true
	case errors.Is(m.err, hpaclient.ErrNoPodSelector), m.PerPod() && (c.atZero() || c.podsKnown && c.readyPods() == 0):
		return false // without pods there is no answer, and the target's finding says why
	case hpaclient.Denied(m.err), errors.Is(m.err, hpaclient.ErrNotAsked):
		c.findings = append(c.findings, couldNotCheck("the live answer", m.err))
		return false
	case strings.HasSuffix(m.err.Error(), fallbackSuffix):
		c.problem(fallbackInForce, failureFix(m), "%s answers: %v", m.api.Owner(), m.err).shared = true
	default:
		c.problem(metricFailing, failureFix(m), "asking %s fails: %v", m.api.Owner(), m.err).shared = true
	}
	return true
}

func installFix(group string) string {
	if group == hpaclient.ResourceGroup {
		return "install metrics-server, or let Plumbline serve CPU and memory from Prometheus by adding resource to its chart's apis. " +
			"Heapster does not count: the HPA no longer reads it"
	}
	return "install an adapter that serves this group, such as Plumbline, or turn the group on in the one that you have"
}

func repairFix(api hpaclient.API) string {
	const otherwise = ". If the adapter is gone, delete the APIService: until then no namespace finishes deleting"
	switch api.Reason {
	case hpaclient.UntrustedCertificate:
		if overwritten, found := checkCA(api); found {
			return overwritten.Fix
		}
		return "put the CA of the adapter's certificate into the APIService's caBundle, as installing or syncing the adapter again does"
	case "ServiceNotFound", "ServicePortError":
		return "make the APIService name a Service and a port that exist" + otherwise
	case "EndpointsNotFound", "MissingEndpoints":
		return "no ready pod is behind the Service; look at the adapter's pods and their logs" + otherwise
	case "FailedDiscoveryCheck":
		return "check that the adapter runs, and that kube-apiserver can reach its port: firewalls, NetworkPolicies" + otherwise
	}
	return "kubectl describe apiservice shows the cause to those who may read it" + otherwise
}

func failureFix(m metric) string {
	if reason := hpaclient.ReasonOf(m.err); reason != "" {
		return fmt.Sprintf("do as the message says; Plumbline's docs/troubleshooting.md has more under %s", reason)
	}
	if m.api.Group == hpaclient.ResourceGroup {
		return "look in the log of metrics-server for kubelets that it cannot scrape; a new pod takes a minute to appear"
	}
	return "check the metric's name and selector against that adapter's configuration, then its log. " +
		"Only one adapter can serve " + m.api.Group
}

func (c *checker) checkAnswer(m metric) {
	if m.answer.Fallback {
		c.problem(fallbackInForce, "mend the metric; Plumbline's log and debug page have the cause, and so will the HPA once the fallback is reached",
			"the metric is failing, and this answer is Plumbline's fallback, not a measurement")
	}
	if m.answer.Negative {
		c.problem(negativeValue, "clamp it at zero in the query; a huge negative number is usually a NaN or an overflow in the adapter",
			"%s answers with a negative value, which sends an HPA to its maximum or its minimum", m.api.Owner())
	}
	if !m.PerPod() {
		return
	}
	var silent []string
	for i := range c.pods {
		pod := &c.pods[i]
		_, answered := m.answer.Pods[pod.Name]
		if since, ready := readySince(pod); !answered && ready && pod.DeletionTimestamp == nil && c.now.Sub(since) > warmUp {
			silent = append(silent, pod.Name)
		}
	}
	if len(silent) > 0 {
		f := c.warning(podsWithoutValue, "check that these pods are scraped and report the metric",
			"there is no value for %d of %d ready pods (%s), which damps scaling in both directions", len(silent), c.readyPods(), some(silent))
		for _, why := range c.cautions(m, caution.LeftOut) {
			if pod, _, _ := strings.Cut(why.Seen, ": "); slices.Contains(silent, pod) {
				f.Message, f.Fix = f.Message+". "+why.Seen, why.Fix
				break
			}
		}
	}
}
