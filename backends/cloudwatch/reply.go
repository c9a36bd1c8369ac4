package cloudwatch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/internal/redact"
)

// Limits on one GetMetricData call with all its pages, beside those of package backends.
const (
	maxPages  = 100
	maxPoints = 1_000_000
)

// The codes of messages that mean something other than missing data.
const (
	multipleUnits   = "MultipleUnits"
	arithmeticError = "ArithmeticError"
)

// result is one series of a reply.
type result struct {
	label    string
	points   backends.Points
	status   types.StatusCode
	messages []types.MessageData
}

// within drops the periods outside a window.
func (r result) within(w window) result {
	r.points = r.points.UpTo(w.end.Unix())
	r.points = r.points[:len(r.points)-len(r.points.UpTo(w.start.Unix()))]
	return r
}

func (r result) hasMessage(code string) bool {
	return slices.ContainsFunc(r.messages, func(m types.MessageData) bool { return aws.ToString(m.Code) == code })
}

// unusableReply is a reply that CloudWatch marks as incomplete, or as mixing units. It ends a fetch like an
// error, and is then reported in the reading.
type unusableReply struct {
	seen       string
	mixedUnits bool
}

func (f *unusableReply) Error() string { return f.seen }

// fault says why a result cannot be trusted: a *unusableReply, or a *backends.Error. Messages are not
// documented, so any but the harmless one counts.
func (r result) fault(subject fmt.Stringer, harmless string) error {
	switch r.status {
	case types.StatusCodeForbidden:
		return backends.Errorf(backends.BackendDenied, "accountId works only from a monitoring account that it is linked to; otherwise use a backend with roleArn",
			"CloudWatch answered Forbidden for %s", subject)
	case types.StatusCodeInternalError:
		return backends.Errorf(backends.BackendUnavailable, "wait, or check the health of CloudWatch", "CloudWatch answered InternalError for %s", subject)
	}
	for _, m := range r.messages {
		switch code, text := redact.Stable(aws.ToString(m.Code)), aws.ToString(m.Value); {
		case code == harmless && code != "":
		case code == multipleUnits:
			return &unusableReply{seen: fmt.Sprintf("%s is published in several units (%s)", subject, cmp.Or(namedUnits(text), text)), mixedUnits: true}
		default:
			return &unusableReply{seen: fmt.Sprintf("CloudWatch reports %s (%s) for %s", code, text, subject)}
		}
	}
	// An expression that dropped a point, in whichever period, is PartialData for that alone.
	if r.status != types.StatusCodeComplete && (r.status != types.StatusCodePartialData || !r.hasMessage(arithmeticError)) {
		return &unusableReply{seen: fmt.Sprintf("CloudWatch answered %s for %s", cmp.Or(redact.Stable(string(r.status)), "no status"), subject)}
	}
	return nil
}

// pages joins the pages of a reply.
type pages struct {
	dataCall
	results map[string][]*result
	// several has the ids of expressions, which may give any number of series.
	several map[string]bool
	// open has the series that the next page may continue, by id and label.
	open           map[[2]string][]*result
	messages       []types.MessageData
	series, points int
}

func newPages(d dataCall) *pages {
	p := &pages{dataCall: d, results: make(map[string][]*result, len(d.entries)), several: map[string]bool{}, open: map[[2]string][]*result{}}
	for _, entry := range d.entries {
		if entry.MetricStat == nil {
			p.several[*entry.Id] = true
		}
	}
	return p
}

func (p *pages) add(out *sdk.GetMetricDataOutput) error {
	for _, m := range out.Messages {
		// A call is shared, so its text might name a neighbour's metric.
		p.messages = append(p.messages, types.MessageData{Code: m.Code, Value: new("a message about the whole call")})
	}
	continued := map[[2]string][]*result{}
	for _, part := range out.MetricDataResults {
		key := [2]string{aws.ToString(part.Id), aws.ToString(part.Label)}
		r := p.resultFor(key)
		switch p.points += len(part.Values); {
		case len(part.Values) != len(part.Timestamps):
			return backends.Errorf(backends.BackendUnavailable, fixPath, "CloudWatch's reply has values without times")
		case p.series > backends.MaxSeries:
			return errTooLarge(fmt.Sprintf("%d series", backends.MaxSeries))
		case p.points > maxPoints:
			return errTooLarge(fmt.Sprintf("%d datapoints", maxPoints))
		}
		if r.status == "" || r.status == types.StatusCodePartialData || part.StatusCode != types.StatusCodeComplete {
			r.status = part.StatusCode
		}
		r.messages, r.points = append(r.messages, part.Messages...), slices.Grow(r.points, len(part.Values))
		for i, start := range part.Timestamps {
			r.points = append(r.points, backends.Point{End: start.Add(p.period).Unix(), Value: part.Values[i]})
		}
		if p.several[key[0]] && part.StatusCode == types.StatusCodePartialData {
			continued[key] = append(continued[key], r)
		}
	}
	for key, results := range continued {
		p.open[key] = append(results, p.open[key]...)
	}
	return nil
}

// resultFor returns the series that a part of a page continues, or else a new one.
func (p *pages) resultFor(key [2]string) *result {
	id := key[0]
	if known := p.results[id]; !p.several[id] && len(known) > 0 {
		return known[0]
	}
	if open := p.open[key]; len(open) > 0 {
		p.open[key] = open[1:]
		return open[0]
	}
	p.series++
	r := &result{label: key[1]}
	p.results[id] = append(p.results[id], r)
	return r
}

func (p *pages) finish() map[string][]*result {
	for _, entry := range p.entries {
		id := *entry.Id
		switch {
		case len(p.results[id]) > 0:
		case p.several[id]:
			// A search that finds nothing may have no result at all.
			p.results[id] = []*result{{status: types.StatusCodeComplete}}
		default:
			p.results[id] = []*result{{status: "no result"}}
		}
		for _, r := range p.results[id] {
			sortPoints(r.points)
			r.messages = append(r.messages, p.messages...)
			*r = r.within(p.window)
		}
	}
	return p.results
}
