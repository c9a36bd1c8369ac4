package debug

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/config"
)

// filter narrows a report. An empty field matches everything.
type filter struct {
	// Metric matches in any letter case.
	Metric    string
	Namespace string
}

func filterOf(r *http.Request) filter {
	parameters := r.URL.Query()
	return filter{Metric: parameters.Get("metric"), Namespace: parameters.Get("namespace")}
}

// rank orders the rows.
type rank int

const (
	failing rank = iota
	served
	unasked
)

// row stands for an Item, which takes far more memory and so is made only to be written.
type row struct {
	// record is nil for a metric that nobody asks for.
	record     *adapter.Record
	definition *config.Definition
	rank       rank
	// order is the metric, namespace, selector, resource and object.
	order [5]string
}

// rowsOf returns the rows that a filter matches, in the order of Report.Items. It asks no backend.
func rowsOf(engine *adapter.Engine, only filter) []row {
	named := func(name string) bool { return only.Metric == "" || strings.EqualFold(only.Metric, name) }
	records := engine.Records()
	rows := make([]row, 0, len(records))
	asked := map[metricKey]bool{}
	for _, record := range records {
		v := &record.Latest
		request, name := v.Request, v.Request.Metric
		if !named(name) || (only.Namespace != "" && only.Namespace != request.Namespace) {
			continue
		}
		if v.Definition != nil {
			asked[keyOf(v.Definition)], name = true, v.Definition.Name
		}
		r := row{record: record, rank: served, order: [5]string{
			name, request.Namespace, adapter.Text(request.Selector), request.Resource, cmp.Or(request.Name, adapter.Text(request.Objects)),
		}}
		if v.Err != nil {
			r.rank = failing
		}
		rows = append(rows, r)
	}
	for _, d := range engine.Store().Catalog().Definitions() {
		if named(d.Name) && !asked[keyOf(d)] && (only.Namespace == "" || d.ReadableFrom(only.Namespace)) {
			r := row{definition: d, rank: unasked, order: [5]string{d.Name, d.Scope, "", d.Resource}}
			if len(d.Problems) > 0 {
				r.rank = failing
			}
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.rank, b.rank), slices.Compare(a.order[:], b.order[:])) })
	return rows
}

// metricKey identifies a metric across edits of its definition. It changes if an edit breaks or mends it.
type metricKey struct {
	config.Identity
	namespaces string
	faulty     bool
}

func keyOf(d *config.Definition) metricKey {
	return metricKey{d.Identity, strings.Join(d.Namespaces, ","), len(d.Problems) > 0}
}

func (r row) item(ctx context.Context, engine *adapter.Engine) Item {
	if r.record == nil {
		return Unasked(r.definition)
	}
	item := ItemOf(r.record.Latest)
	item.History = historyOf(r.record.Points())
	for _, f := range r.record.Failures {
		item.Failures = append(item.Failures, failureRun{First: f.First, Last: f.Last, Reason: f.Err.Reason, Message: f.Err.Error()})
	}
	// Without the right to list HPAs, the rest of the report is still worth having.
	readers, _ := engine.Readers(ctx, r.record.Latest)
	for _, reader := range readers {
		item.HPAs = append(item.HPAs, reader.HPA)
	}
	item.HPAs = slices.Compact(item.HPAs)
	return item
}
