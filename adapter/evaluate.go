package adapter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline/plumbline/adapter/cluster"
	"github.com/plumbline/plumbline/adapter/internal/cache"
	"github.com/plumbline/plumbline/adapter/internal/pool"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// AtLeastLabel marks a value that is a lower bound.
const AtLeastLabel = "plumbline/at-least"

// maxOmitted is how many of the objects that were left out the warnings name.
const maxOmitted = 3

// Evaluation is how far a request got, and what came of it. The fields of later stages are zero if
// an earlier one failed.
type Evaluation struct {
	Request Request
	AskedAt time.Time

	Definition *config.Definition
	// Described is the resource that a custom metric describes.
	Described cluster.Resource
	Query     backends.Query
	Result    *pool.Result
	Cache     cache.Outcome
	// Series counts those of the reading, of which a Record keeps only the first.
	Series int

	// Values are what to serve. If there are none, Err says why.
	Values []verdict.Value
	Err    *backends.Error
	// Doubts say what may be missing from a lower bound. Withheld is true if Err stands for one.
	Doubts   []verdict.Doubt
	Withheld bool
	// Incomplete is true if the Doubts bear on the answer as a whole, and not just on the few objects
	// that minCoverage allows for.
	Incomplete bool
	warnings   []string
	// Omitted are the objects that are not in Values.
	Omitted []verdict.Omission
	// FailingSince is when the present run of failures began.
	FailingSince time.Time
	// Last is what is known of the data before Err.
	Last LastSeen
	// Fallback says what the metric's fallback does about Err.
	Fallback FallbackState
}

// Value is the one number that an HPA makes of Values: the mean for objects, else the sum.
func (v Evaluation) Value() (verdict.Value, bool) {
	switch {
	case len(v.Values) == 0:
		return verdict.Value{}, false
	case v.Definition.Resource != "":
		return verdict.Mean(v.Values), true
	}
	return verdict.Total(v.Values), true
}

// AtLeast reports whether any of Values is a lower bound.
func (v Evaluation) AtLeast() bool { return slices.ContainsFunc(v.Values, verdict.Value.AtLeast) }

// Age is how old a real value's sample is now, whatever the backend's clock says.
func (v Evaluation) Age(value verdict.Value) time.Duration {
	return max(verdict.Case{Reading: &v.Result.Reading, Held: time.Since(v.Result.FetchedAt)}.Age(value.Time), 0)
}

// AgeUnknown reports whether nothing has checked the age of the samples, so that Age is only the fetch's.
func (v Evaluation) AgeUnknown() bool {
	return v.Definition != nil && v.Definition.Template != nil && v.Definition.Template.Traits().AgeUnknown
}

// Reason is that of Err, or empty.
func (v Evaluation) Reason() backends.Reason {
	if v.Err == nil {
		return ""
	}
	return v.Err.Reason
}

// Advice is the remarks on the definition and the reading that did not stop the answer.
func (v Evaluation) Advice() []string {
	var warnings []string
	if v.Definition != nil {
		warnings = slices.Clone(v.Definition.Warnings)
	}
	if v.Result != nil {
		warnings = slices.Concat(warnings, v.Result.Reading.Warnings, v.warnings)
	}
	if v.Cache == cache.Full {
		warnings = append(warnings, "the cache is full, so each poll of this query goes to the backend")
	}
	return warnings
}

// Warnings are the Advice, and the first objects that were left out of an answer.
func (v Evaluation) Warnings() []string {
	warnings := v.Advice()
	if v.Err != nil {
		return warnings
	}
	for _, omission := range v.Omitted[:min(maxOmitted, len(v.Omitted))] {
		warnings = append(warnings, fmt.Sprintf("%s is left out: %s", omission.Object, omission.Err))
	}
	if more := len(v.Omitted) - maxOmitted; more > 0 {
		warnings = append(warnings, fmt.Sprintf("%d more objects are left out", more))
	}
	return warnings
}

// evaluate takes an evaluation from its definition to its verdict.
func (e *Engine) evaluate(ctx context.Context, v *Evaluation) {
	if v.Query, v.Err = e.resolve(ctx, v.Definition, v.Request); v.Err != nil {
		return
	}
	var objects []string
	if v.Definition.ObjectLabel != "" {
		if objects, v.Err = e.liveObjects(ctx, v); v.Err != nil {
			return
		}
	}
	var unknown error
	c := verdict.Case{Definition: v.Definition, Objects: objects}
	if c.Readers, unknown = e.Readers(ctx, *v); unknown != nil {
		c.RecentPeak = e.peaks.highest(v)
	}
	v.accept(e.judge(ctx, v, c))
	if value, served := v.Value(); served && unknown != nil {
		e.peaks.add(v, value.Number)
	}
}

func (v *Evaluation) accept(judged verdict.Verdict) {
	v.Values, v.Err, v.Doubts, v.Withheld, v.warnings = judged.Values, judged.Err, judged.Doubts, judged.Withheld, judged.Warnings
	v.Omitted = judged.Omitted
	exact := 0
	for _, value := range v.Values {
		if !value.AtLeast() {
			exact++
		}
	}
	v.Incomplete = len(v.Doubts) > 0 && (exact == 0 || float64(exact)/float64(len(v.Values)+len(v.Omitted)) < v.Definition.MinCoverage)
	if v.Err == nil && v.Request.Resource != "" && v.Definition.ObjectLabel == "" {
		whole := verdict.Total(v.Values) // An Object metric is exactly one item.
		whole.Object = v.Request.Name
		v.Values = []verdict.Value{whole}
	}
}

// Invalid is the answer of a definition that has problems, or nil.
func Invalid(definition *config.Definition) *backends.Error {
	if len(definition.Problems) == 0 {
		return nil
	}
	failure := backends.Errorf(backends.InvalidConfig, "correct the definition, which needs no restart", "%s", definition.Problems[0])
	if count := len(definition.Problems); count > 1 {
		return failure.Advise(fmt.Sprintf("plumbline check lists all its %d mistakes", count))
	}
	return failure
}

func (e *Engine) resolve(ctx context.Context, definition *config.Definition, request Request) (backends.Query, *backends.Error) {
	if err := Invalid(definition); err != nil {
		return nil, err
	}
	if request.Resource != "" && request.Name == "" && definition.ObjectLabel == "" {
		return nil, backends.Errorf(backends.BadSelector, "set object.label in its definition, or use it in an Object metric",
			"the request is for many objects, but the metric has one value and no label to tell objects apart")
	}
	selector, err := request.requirements()
	if err != nil {
		return nil, err
	}
	asked := backends.Request{Namespace: request.Namespace, Selector: selector}
	if definition.Resource != "" {
		asked.Name = request.Name
	}
	if definition.Template.Traits().NeedsNamespaces {
		if asked.Namespaces, err = e.namespaces(ctx); err != nil {
			return nil, err
		}
	}
	if request.undivided {
		asked.Replicas = 1
	} else if definition.PerReplica != nil {
		if asked.Replicas, err = e.replicas(ctx, request.Namespace, *definition.PerReplica); err != nil {
			return nil, err
		}
	}
	query, failure := definition.Template.Resolve(asked)
	return query, backends.AsError(failure)
}

// liveObjects returns the objects that a request is about. Outside a cluster it may return none,
// which leaves the choice to the reading.
func (e *Engine) liveObjects(ctx context.Context, v *Evaluation) ([]string, *backends.Error) {
	request, in := v.Request, e.options.Cluster
	switch {
	// Other adapters never look up a described object, so their roles do not allow it.
	case request.Name != "" && (in == nil || v.Described == cluster.Namespaces || v.Definition.Rank == config.Imported):
		return []string{request.Name}, nil
	case in == nil && Text(request.Objects) != "":
		return nil, backends.Errorf(backends.BadSelector, "leave out labelSelector", "objects cannot be selected by label without a cluster")
	case in == nil:
		return nil, nil
	case v.Described.Namespaced && request.Namespace == "":
		return nil, backends.Errorf(backends.BadSelector, "ask within a namespace", "%s are namespaced, but the request is not", v.Described)
	case request.Name != "":
		exists, err := in.Exists(ctx, v.Described, request.Namespace, request.Name)
		if err == nil && !exists {
			err = backends.Errorf(backends.NoData, "correct describedObject in the HPA",
				"there is no %s named %q", v.Described.Kind, message.Clip(request.Name, maxEcho))
		}
		return []string{request.Name}, backends.AsError(err)
	}
	selector := request.Objects
	if selector == nil {
		selector = labels.Everything()
	}
	names, err := in.Objects(ctx, v.Described, request.Namespace, selector)
	if err == nil && len(names) == 0 {
		err = backends.Errorf(backends.NoData, "check that the workload has any, and that they carry these labels",
			"no live %s match the selector %q", v.Described, message.Clip(selector.String(), maxEcho))
	}
	return names, backends.AsError(err)
}
