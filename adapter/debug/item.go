package debug

import (
	"cmp"
	"strconv"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/internal/history"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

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

	// Expired is true if Value has passed maxAge since it was served.
	Expired bool `json:"expired,omitempty"`
	// Value is the mean over the objects of a custom metric, and the sum of several external items.
	Value      *float64  `json:"value,omitempty"`
	SampleTime time.Time `json:"sampleTime,omitzero"`
	// AgeSeconds is the sample's, by the backend's clock.
	AgeSeconds *float64 `json:"ageSeconds,omitempty"`
	AgeUnknown bool     `json:"ageUnknown,omitempty"`
	ProvedZero bool     `json:"provedZero,omitempty"`
	// AtLeast is true if Value is a lower bound.
	AtLeast bool `json:"atLeast,omitempty"`
	// Doubts say what may be missing from a lower bound, whether that was served or withheld.
	Doubts    []string  `json:"doubts,omitempty"`
	FetchedAt time.Time `json:"fetchedAt,omitzero"`
	AskedAt   time.Time `json:"askedAt,omitzero"`

	Reason       backends.Reason `json:"reason,omitempty"`
	Message      string          `json:"message,omitempty"`
	Fix          string          `json:"fix,omitempty"`
	FailingSince time.Time       `json:"failingSince,omitzero"`
	// LastValue is the last one before the failure, and LastAgeSeconds the age of the last sample.
	LastValue      *float64              `json:"lastValue,omitempty"`
	LastAgeSeconds *float64              `json:"lastAgeSeconds,omitempty"`
	Fallback       adapter.FallbackState `json:"fallback,omitempty"`
	Warnings       []string              `json:"warnings"`

	// Series are the first of SeriesCount that the backend returned, those of left-out objects before the rest.
	Series      []rawSeries `json:"series,omitempty"`
	SeriesCount int         `json:"seriesCount,omitempty"`
	// HPAs are the names of those in Namespace that make this request.
	HPAs    []string     `json:"hpas,omitempty"`
	History []pastAnswer `json:"history"`
	// Failures are the latest runs of errors, however long ago, oldest first.
	Failures []failureRun `json:"failures,omitempty"`
}

// rawSeries is one raw series. Its value is text, because JSON has no NaN.
type rawSeries struct {
	Labels string    `json:"labels"`
	Value  string    `json:"value"`
	Time   time.Time `json:"time,omitzero"`
}

// pastAnswer is one earlier answer. It has either a value or a reason.
type pastAnswer struct {
	Time    time.Time       `json:"time"`
	Value   *float64        `json:"value,omitempty"`
	Reason  backends.Reason `json:"reason,omitempty"`
	AtLeast bool            `json:"atLeast,omitempty"`
}

// failureRun is an unbroken run of errors with one reason. Its message is that of the last.
type failureRun struct {
	First   time.Time       `json:"first"`
	Last    time.Time       `json:"last"`
	Reason  backends.Reason `json:"reason"`
	Message string          `json:"message"`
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
		AskedAt: v.AskedAt, FailingSince: v.FailingSince, Fallback: v.Fallback, LastValue: v.Last.Value, Expired: hasExpired(v),
		Warnings: append([]string{}, v.Warnings()...), History: []pastAnswer{},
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
	if !v.Last.SampledAt.IsZero() && !v.AgeUnknown() {
		item.LastAgeSeconds = new(time.Since(v.Last.SampledAt).Round(time.Millisecond).Seconds())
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
	for _, doubt := range v.Doubts {
		item.Doubts = append(item.Doubts, doubt.String())
	}
	if value, served := v.Value(); served {
		item.Value, item.AtLeast = &value.Number, value.AtLeast()
		if v.Err == nil {
			item.ProvedZero, item.AgeUnknown = value.Proved, v.AgeUnknown()
		}
		if v.Err == nil && !item.AgeUnknown {
			item.SampleTime = value.Time
			item.AgeSeconds = new(v.Age(value).Round(time.Millisecond).Seconds())
		}
	}
	return item
}

func hasExpired(v adapter.Evaluation) bool {
	value, served := v.Value()
	return served && v.Err == nil && !value.Time.IsZero() && v.Age(value) > v.Definition.MaxAge
}

func seriesOf(all []backends.Series) []rawSeries {
	var shown []rawSeries
	for _, s := range all[:min(adapter.MaxSeries, len(all))] {
		value := strconv.FormatFloat(s.Value, 'g', -1, 64)
		if s.Histogram {
			value = "histogram"
		}
		shown = append(shown, rawSeries{Labels: s.Labels.String(), Value: value, Time: s.Time})
	}
	return shown
}

func historyOf(points []history.Point) []pastAnswer {
	shown := make([]pastAnswer, len(points))
	for i, p := range points {
		shown[i] = pastAnswer{Time: p.Time, Reason: p.Reason, AtLeast: p.AtLeast}
		if p.Reason == "" {
			shown[i].Value = &points[i].Value
		}
	}
	return shown
}
