// Package debug shows what the adapter was asked, what it saw, and what it made of that.
package debug

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// Report is the body of /debug/queries. Its JSON names are public.
type Report struct {
	Config Config `json:"config"`
	// Items come failures first, then by metric, namespace and selector.
	Items []Item `json:"items"`
}

// Config is the state of the configuration and of its backends.
type Config struct {
	// Error is set while some source cannot be loaded, and its last good content stays in force.
	Error    string                `json:"error,omitempty"`
	Sources  []config.SourceStatus `json:"sources"`
	Backends []Backend             `json:"backends"`
}

// Backend is the state of one backend.
type Backend struct {
	Name        string           `json:"name"`
	Kind        string           `json:"kind"`
	Address     string           `json:"address,omitempty"`
	Problems    []config.Problem `json:"problems,omitempty"`
	LastSuccess time.Time        `json:"lastSuccess,omitzero"`
	LastFailure time.Time        `json:"lastFailure,omitzero"`
	// Message is that of the last failure.
	Message string `json:"message,omitempty"`
}

// Item is a request that was polled lately, or a metric that nobody asks for.
type Item struct {
	Metric    string `json:"metric"`
	Namespace string `json:"namespace"`
	Selector  string `json:"selector"`
	Resource  string `json:"resource,omitempty"`
	// Object is the name of the object asked about, or the selector of several.
	Object  string `json:"object,omitempty"`
	Source  string `json:"source"`
	Backend string `json:"backend"`
	// Query is as resolved, or as written if no request resolved it.
	Query string `json:"query"`
	Sent  string `json:"sent,omitempty"`

	// Value is the mean over the objects of a custom metric, and the sum of several external items.
	Value      *float64  `json:"value,omitempty"`
	SampleTime time.Time `json:"sampleTime,omitzero"`
	// AgeSeconds is the sample's, by the backend's clock.
	AgeSeconds *float64  `json:"ageSeconds,omitempty"`
	ProvedZero bool      `json:"provedZero,omitempty"`
	FetchedAt  time.Time `json:"fetchedAt,omitzero"`
	AskedAt    time.Time `json:"askedAt,omitzero"`

	Reason       backends.Reason       `json:"reason,omitempty"`
	Message      string                `json:"message,omitempty"`
	Fix          string                `json:"fix,omitempty"`
	FailingSince time.Time             `json:"failingSince,omitzero"`
	Fallback     adapter.FallbackState `json:"fallback,omitempty"`
	Warnings     []string              `json:"warnings"`

	// Series are the first of SeriesCount that the backend returned.
	Series      []Series `json:"series,omitempty"`
	SeriesCount int      `json:"seriesCount,omitempty"`
	// HPAs are the names of those in Namespace that make this request.
	HPAs    []string `json:"hpas,omitempty"`
	History []Point  `json:"history"`
}

// Series is one raw series. Its value is text, because JSON has no NaN.
type Series struct {
	Labels string    `json:"labels"`
	Value  string    `json:"value"`
	Time   time.Time `json:"time,omitzero"`
}

// Point is one earlier answer. It has either a value or a reason.
type Point struct {
	Time   time.Time       `json:"time"`
	Value  *float64        `json:"value,omitempty"`
	Reason backends.Reason `json:"reason,omitempty"`
}

// Filter narrows a report. An empty field matches everything.
type Filter struct {
	// Metric matches in any letter case.
	Metric    string
	Namespace string
}

// gather reports on an engine. It asks no backend.
func gather(ctx context.Context, engine *adapter.Engine, filter Filter) Report {
	catalog := engine.Store().Catalog()
	report := Report{Config: configOf(engine, catalog), Items: []Item{}}
	named := func(name string) bool { return filter.Metric == "" || strings.EqualFold(filter.Metric, name) }

	asked := map[string]bool{}
	for _, record := range engine.Records() {
		if !named(record.Request.Metric) || (filter.Namespace != "" && filter.Namespace != record.Request.Namespace) {
			continue
		}
		if d := record.Definition; d != nil {
			asked[identityKey(d)] = true
		}
		item := ItemOf(record.Evaluation)
		item.History = historyOf(record.History)
		// Without the right to list HPAs, the rest of the report is still worth having.
		readers, _ := engine.Readers(ctx, record.Evaluation)
		for _, reader := range readers {
			item.HPAs = append(item.HPAs, reader.HPA)
		}
		item.HPAs = slices.Compact(item.HPAs)
		report.Items = append(report.Items, item)
	}
	for _, d := range catalog.Definitions() {
		if named(d.Name) && !asked[identityKey(d)] && (filter.Namespace == "" || d.ReadableFrom(filter.Namespace)) {
			report.Items = append(report.Items, Unasked(d))
		}
	}
	slices.SortFunc(report.Items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Metric, b.Metric), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Selector, b.Selector), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Object, b.Object))
	})
	return report
}

func identityKey(d *config.Definition) string {
	return strings.Join([]string{d.Scope, d.Resource, d.Name, d.Digest}, "\x00")
}

// The ranks of an item, in the order in which they are shown.
const (
	failing = iota
	served
	unasked
)

func (i Item) rank() int {
	switch {
	case i.Reason != "":
		return failing
	case !i.AskedAt.IsZero():
		return served
	}
	return unasked
}

func configOf(engine *adapter.Engine, catalog *config.Catalog) Config {
	state := Config{Sources: engine.Store().Status(), Backends: []Backend{}}
	for _, source := range state.Sources {
		state.Error = cmp.Or(state.Error, source.Error)
	}
	for _, b := range catalog.Backends() {
		health := engine.Health(b)
		backend := Backend{Name: b.Name, Kind: b.Kind, Problems: b.Problems, LastSuccess: health.LastSuccess, LastFailure: health.LastFailure}
		if len(b.Problems) == 0 {
			backend.Address = b.Settings.Address()
		}
		if health.Err != nil {
			backend.Message = health.Err.Error()
		}
		state.Backends = append(state.Backends, backend)
	}
	return state
}

// Unasked describes a definition without evaluating it.
func Unasked(d *config.Definition) Item {
	return ItemOf(adapter.Evaluation{
		Request: adapter.Request{Namespace: d.Scope, Metric: d.Name, Resource: d.Resource}, Definition: d, Err: adapter.Invalid(d),
	})
}

// ItemOf describes one evaluation.
func ItemOf(v adapter.Evaluation) Item {
	request := v.Request
	item := Item{
		Metric: request.Metric, Namespace: request.Namespace, Selector: adapter.Text(request.Selector),
		Resource: request.Resource, Object: cmp.Or(request.Name, adapter.Text(request.Objects)),
		AskedAt: v.AskedAt, FailingSince: v.FailingSince, Fallback: v.Fallback,
		Warnings: append([]string{}, v.Warnings()...), History: []Point{},
	}
	if d := v.Definition; d != nil {
		item.Metric, item.Source = d.Name, d.Source
		if d.Backend != nil {
			item.Backend = d.Backend.Name
		}
		if d.Template != nil {
			item.Query = d.Template.Traits().Text
		}
	}
	if v.Query != nil {
		item.Query = v.Query.String()
	}
	if v.Result != nil {
		reading := v.Result.Reading
		item.FetchedAt, item.Sent = v.Result.FetchedAt, reading.Sent
		item.Series, item.SeriesCount = seriesOf(reading.Series), v.Series
	}
	if v.Err != nil {
		item.Reason, item.Message, item.Fix = v.Err.Reason, v.Err.Error(), message.Clip(v.Err.Fix, backends.MaxMessage)
	}
	if value, served := v.Value(); served {
		item.Value = &value.Number
		if v.Err == nil {
			item.SampleTime, item.ProvedZero = value.Time, value.Proved
			item.AgeSeconds = new(v.Age(value).Round(time.Millisecond).Seconds())
		}
	}
	return item
}

func seriesOf(all []backends.Series) []Series {
	var shown []Series
	for _, s := range all[:min(adapter.MaxSeries, len(all))] {
		value := strconv.FormatFloat(s.Value, 'g', -1, 64)
		if s.Histogram {
			value = "histogram"
		}
		shown = append(shown, Series{Labels: s.Labels.String(), Value: value, Time: s.Time})
	}
	return shown
}

func historyOf(points []adapter.Point) []Point {
	history := make([]Point, len(points))
	for i, p := range points {
		history[i] = Point{Time: p.Time, Reason: p.Reason}
		if p.Reason == "" {
			history[i].Value = &points[i].Value
		}
	}
	return history
}
