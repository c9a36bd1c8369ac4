package cloudwatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const (
	defaultPeriod = time.Minute
	// settleDelay is how long a period goes on filling after its end.
	settleDelay = 3 * time.Minute
	// usualLateness is how long the first of its datapoints may take to appear.
	usualLateness = time.Minute
	// How long CloudWatch keeps periods under a minute, and how far back any read goes.
	highResolutionLife = 3 * time.Hour
	twoWeeks           = 14 * 24 * time.Hour
)

// Compile validates a metric's cloudwatch block and its zeroIf, which is nil if it has none. It
// returns a template, or else every problem.
func Compile(spec Spec, zeroIf *ZeroIf, opts backends.Options) (backends.Template, []backends.Problem) {
	c := &compiler{opts: opts, tenant: newTenant(opts.Tenant)}
	root := newPlace()
	c.checkOwnKeys(root, spec.Metric)
	var q query
	if spec.Expression == "" && len(spec.Inputs) == 0 {
		q = c.single(root, spec.Metric, zeroIf)
	} else {
		q = c.expression(root, spec, zeroIf)
	}
	q.objectLabel, q.tenant = opts.ObjectLabel, c.tenant
	maxAge := cmp.Or(opts.MaxAge, max(5*time.Minute, 3*q.period))
	if c.cacheFor, q.maxAge = c.tenant.limitCost(q.period, maxAge, opts.CacheFor); q.maxAge != maxAge {
		c.warn("maxAge is raised to %s, since the backend's defaults.cacheFor lets a team read no more often", backends.Duration(q.maxAge))
	}
	c.setDelays(&q)
	c.checkReach(root, &q)
	c.adviseOnTiming(&q)
	if len(*root.problems) > 0 {
		return nil, *root.problems
	}
	t := &template{query: q, traits: c.traits(&q)}
	if !t.dependsOnRequest() {
		t.query.key = q.makeKey()
	}
	return t, nil
}

type compiler struct {
	opts     backends.Options
	tenant   tenant
	cacheFor time.Duration
	// statesDelay is true if the metric has a delay key anywhere.
	statesDelay bool
	warnings    []string
}

func (c *compiler) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

// setDelays completes a query whose delay is that of its value alone.
func (c *compiler) setDelays(q *query) {
	if !q.grows {
		q.valueDelay = q.delay
	}
	// A period counts as settled after the longest delay of all the metrics that are read.
	for s := range q.metrics {
		q.delay = max(q.delay, s.delay)
	}
	// Where unsettled periods are read, a silent publisher is noticed without waiting for the default delay.
	if q.lateness = q.delay; !c.statesDelay && c.opts.Delay == nil {
		q.lateness = max(q.valueDelay, min(q.delay, usualLateness))
	}
}

func (c *compiler) single(at place, m Metric, zeroIf *ZeroIf) query {
	s := c.source(at, m, false)
	s.proof = c.proof(at, m, zeroIf)
	c.adviseOn(s)
	if label := c.opts.ObjectLabel; label != "" && m.Dimensions.Get(label) == "" {
		at.key("dimensions").problem("object.label is %s, but the metric has no such dimension; add it, or use a SEARCH to read several objects", message.Quote(label))
	}
	return query{sources: []source{s}, proof: s.proof, period: s.period, delay: s.delay, grows: grows(s.stat), region: s.region, account: s.account}
}

// checkOwnKeys checks the keys that others inherit, at the one place where they are written.
func (c *compiler) checkOwnKeys(at place, m Metric) {
	c.statesDelay = c.statesDelay || m.Delay != nil
	if m.Period != 0 {
		checkPeriod(at, time.Duration(m.Period))
	}
	if c.tenant.isTeam() && !c.tenant.anyLocation {
		c.tenant.checkLocation(at, m)
		return
	}
	checkRegion(at, m.Region)
	checkAccount(at, m.AccountID)
}

// source validates a metric. One that settles waits for its period to fill, whatever its statistic.
func (c *compiler) source(at place, m Metric, settles bool) source {
	checkName(at.key("namespace"), "namespace", m.Namespace)
	checkName(at.key("metricName"), "metricName", m.MetricName)
	checkDimensions(at.key("dimensions"), m.Dimensions)
	c.tenant.checkDimensions(at.key("dimensions"), m.Dimensions)
	s := source{metric: metric{
		namespace: m.Namespace, name: m.MetricName, dimensions: m.Dimensions.Sorted(),
		stat: spellStat(at, m.Stat), unit: spellUnit(at, m.Unit),
		period: cmp.Or(time.Duration(m.Period), defaultPeriod), region: m.Region, account: m.AccountID,
	}}
	s.delay = c.delay(m.Delay, settles || grows(s.stat))
	return s
}

// DefaultDelay is the delay that a metric gets if neither it nor its backend states one.
func (s Spec) DefaultDelay() time.Duration {
	return new(compiler).delay(nil, s.Expression != "" || grows(spellStat(newPlace(), s.Stat)))
}

func (c *compiler) delay(own *backends.Duration, settles bool) time.Duration {
	switch {
	case own != nil:
		return time.Duration(*own)
	case c.opts.Delay != nil:
		return *c.opts.Delay
	case settles:
		return settleDelay
	default:
		return 0
	}
}

// proof validates the zeroIf that stands at a place, beside the metric that it inherits from.
func (c *compiler) proof(at place, parent Metric, zeroIf *ZeroIf) *proof {
	at = at.key("zeroIf")
	switch {
	case zeroIf == nil:
		return nil
	case zeroIf.Metric != nil:
		return &proof{metric: c.zeroIfMetric(at, parent, *zeroIf.Metric)}
	case strings.EqualFold(strings.TrimSpace(zeroIf.Text), backends.Always):
		c.warn("zeroIf: always serves 0 when the publisher has died too; prefer lastWasZero, or a metric that is always published")
		return &proof{keyword: backends.Always}
	case strings.EqualFold(strings.TrimSpace(zeroIf.Text), backends.LastWasZero):
		return &proof{keyword: backends.LastWasZero}
	}
	at.problem("%s is not a proof on CloudWatch%s; write another metric, as {metricName: RequestCount}, or lastWasZero, or always",
		message.Quote(zeroIf.Text), didYouMean(zeroIf.Text, []string{backends.Always, backends.LastWasZero}))
	return nil
}

func (c *compiler) zeroIfMetric(at place, parent, own Metric) *source {
	c.checkOwnKeys(at, own)
	scratch := place{path: at.path, problems: new([]backends.Problem)}
	s := c.source(scratch, inherit(own, parent), true)
	for _, problem := range *scratch.problems {
		// An inherited mistake has been reported where it was written.
		if !slices.ContainsFunc(*at.problems, func(f backends.Problem) bool { return f.Message == problem.Message }) {
			*at.problems = append(*at.problems, problem)
		}
	}
	if s.name != "" && s.namespace == parent.Namespace && s.name == parent.MetricName &&
		slices.Equal(s.dimensions, parent.Dimensions.Sorted()) && s.region == parent.Region && s.account == parent.AccountID {
		at.problem("a metric cannot prove its own absence; name another one, as {metricName: RequestCount}")
	}
	return &s
}

// inherit returns m with whatever it leaves out taken from parent.
func inherit(m, parent Metric) Metric {
	if m.Dimensions == nil {
		m.Dimensions = parent.Dimensions
	}
	return Metric{
		Namespace: cmp.Or(m.Namespace, parent.Namespace), MetricName: cmp.Or(m.MetricName, parent.MetricName),
		Dimensions: m.Dimensions, Stat: cmp.Or(m.Stat, parent.Stat), Unit: cmp.Or(m.Unit, parent.Unit),
		Period: cmp.Or(m.Period, parent.Period), Delay: cmp.Or(m.Delay, parent.Delay),
		Region: cmp.Or(m.Region, parent.Region), AccountID: cmp.Or(m.AccountID, parent.AccountID),
	}
}

// checkReach checks that CloudWatch still has the periods that a fetch asks for.
func (c *compiler) checkReach(at place, q *query) {
	life := twoWeeks
	if q.period < time.Minute {
		life = highResolutionLife - 15*time.Minute
	}
	if q.maxAge > life || q.delay > life-q.maxAge {
		at.key("period").problem("with a period of %s, maxAge and delay may add up to at most %s", backends.Duration(q.period), backends.Duration(life))
	}
}

func (c *compiler) traits(q *query) backends.Traits {
	traits := backends.Traits{
		Text: q.String(), Namespaced: true, MaxAge: q.maxAge, CacheFor: c.cacheFor,
		Batched: q.expression == nil, NeedsNamespaces: q.tenant.needsNamespaces(), Warnings: c.warnings,
	}
	collect := func(text string) {
		keys, _ := backends.Placeholders(text)
		for _, key := range keys {
			if !slices.Contains(traits.Placeholders, key) {
				traits.Placeholders = append(traits.Placeholders, key)
			}
		}
	}
	if q.expression != nil {
		collect(q.expression.text)
		traits.Namespaced = q.expression.namespaced()
	}
	for s := range q.metrics {
		for _, d := range s.dimensions {
			collect(d.Value)
		}
	}
	for _, s := range q.sources {
		traits.Namespaced = traits.Namespaced && slices.ContainsFunc(s.dimensions, func(d backends.Label) bool { return usesNamespace(d.Value) })
	}
	traits.Namespaced = traits.Namespaced || q.tenant.confined()
	return traits
}
