package prometheus

import (
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/plumbline/plumbline/backends"
)

const (
	// probeLabel tells the series that answer probes from those of the value.
	probeLabel = "plumbline_probe"
	// maxCallBytes leaves room below VictoriaMetrics' limit of 16 KiB.
	maxCallBytes = 15 << 10
	// timeoutsPerFetch bounds a fetch of several calls, each of which has the backend's timeout.
	timeoutsPerFetch = 4

	fixIncomplete = "check the server and the stores behind it, or correct the query if the warning is about that"
)

// calls sends probes: expressions that ask about the samples behind a query. Probes are joined by "or"
// into as few calls as fit, and all are evaluated at one time.
type calls struct {
	client   *client
	confined bool
	lookback time.Duration
	// apart gives each probe a call of its own.
	apart bool
	began time.Time

	// at is the time of evaluation, and asOf the server's present. Both are known after the first reply.
	// They differ on VictoriaMetrics, which evaluates a query some seconds in the past.
	at, asOf time.Time
	pending  []*probe
	// gap is the first warning that data may be missing.
	gap string
}

type probe struct {
	text  string
	takes []func(row)
}

// ask queues a probe. Each series of its answer is passed to take during the next flush.
func (c *calls) ask(e parser.Expr, take func(row)) {
	text := unparen(e).String()
	for _, queued := range c.pending {
		if queued.text == text {
			queued.takes = append(queued.takes, take)
			return
		}
	}
	c.pending = append(c.pending, &probe{text: text, takes: []func(row){take}})
}

// flush sends the queued probes.
func (c *calls) flush(ctx context.Context) error {
	for len(c.pending) > 0 {
		if _, _, err := c.send(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// exchange is one call as it was sent, and what the server remarked on it.
type exchange struct {
	sent string
	remarks
}

// compose joins a value, which may be nil, to as many of the queued probes as fit, and dequeues those.
func (c *calls) compose(value parser.Expr) (promQL string, probes []*probe) {
	var head, end string
	if value != nil {
		// With parentheses, the server matches the value's series against the probes' only once.
		head, end = operand(value).String()+" or (", ")"
	}
	// Every reply has this series, so one that lacks it has been cut.
	const clock = `label_replace(vector(time()), "` + probeLabel + `", "0", "", "")`
	parts, size, taken := []string{head, clock}, len(head)+len(clock), 0
	for _, next := range c.pending {
		tagged := ` or label_replace(` + next.text + `, "` + probeLabel + `", "` + strconv.Itoa(taken+1) + `", "", "")`
		if size += len(tagged); (value != nil || taken > 0) && (c.apart || size > maxCallBytes) {
			break
		}
		parts, taken = append(parts, tagged), taken+1
	}
	probes, c.pending = c.pending[:taken], c.pending[taken:]
	return strings.Join(append(parts, end), ""), probes
}

// send makes one call, and returns the value's series.
func (c *calls) send(ctx context.Context, value parser.Expr) ([]row, exchange, error) {
	promQL, probes := c.compose(value)
	call := exchange{sent: promQL}
	ctx, cancel := context.WithTimeout(ctx, min(c.client.timeout, timeoutsPerFetch*c.client.timeout-time.Since(c.began)))
	defer cancel()
	rows, said, err := c.client.query(ctx, instantQuery{promQL: call.sent, at: c.at, lookback: c.lookback, confined: c.confined})
	if call.remarks = said; err != nil {
		return nil, call, err
	}
	// A warning of the query engine that only a probe can have caused says nothing about the value.
	if c.gap == "" && (value != nil || !strings.Contains(said.gap, "PromQL warning")) {
		c.gap = said.gap
	}
	series, whole := c.sort(rows, probes)
	switch {
	case whole:
		return series, call, nil
	case said.gap != "":
		return nil, call, backends.Errorf(backends.PartialResult, fixIncomplete, "%s", said.gap)
	}
	return nil, call, backends.Errorf(backends.BackendUnavailable, "check for a proxy or a limit that drops series",
		"the reply of %s lacks a series that every evaluation of this query has", c.client.address)
}

// sort hands each probe its rows, and returns those of the value.
func (c *calls) sort(rows []row, probes []*probe) (series []row, whole bool) {
	for _, r := range rows {
		if r.labels.Get(probeLabel) == "0" && r.value > 0 {
			if whole = true; c.asOf.IsZero() {
				c.at, c.asOf = unixTime(r.value), unixTime(max(r.value, r.stamp))
			}
		}
	}
	if !whole {
		return nil, false
	}
	for _, r := range rows {
		switch i, err := strconv.Atoi(r.labels.Get(probeLabel)); {
		case err != nil || i < 0 || i > len(probes):
			series = append(series, r)
		case i > 0:
			for _, take := range probes[i-1].takes {
				take(r)
			}
		}
	}
	return series, true
}

func unixTime(seconds float64) time.Time { return time.UnixMilli(int64(math.Round(seconds * 1000))) }

func fromSeconds(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds*1000)) * time.Millisecond
}
