package debug

import (
	"context"
	"crypto/sha256"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/verdict"
)

// pageRow is an item, with what only the page shows.
type pageRow struct {
	Item
	// ID stays the same from one version of the page to the next.
	ID    string
	Chart template.HTML
	// Advice is the warnings, but for those about objects that were left out.
	Advice  []string
	LeftOut excerpt[verdict.Omission]
	Raw     excerpt[rawSeries]
}

func (r row) onPage(ctx context.Context, engine *adapter.Engine, words search) pageRow {
	shown, _ := r.search(ctx, engine, words)
	shown.ID, shown.Advice = idOf(r.order[:]...), shown.Warnings
	if r.record == nil {
		// Metrics of one name may be for different namespaces.
		shown.ID = idOf(append(r.order[:], r.definition.Namespaces...)...)
		return shown
	}
	readers, _ := engine.Readers(ctx, r.record.Latest) // Without them, the chart has no target.
	shown.Chart, shown.Advice = chartOf(shown.History, readers, time.Now()).HTML(), r.record.Latest.Advice()
	return shown
}

// search reports whether the words find a row. The words that are not in the row's own text must
// all be in one of its series or left-out objects, and those lists are then narrowed to such ones.
func (r row) search(ctx context.Context, engine *adapter.Engine, words search) (_ pageRow, found bool) {
	item := r.item(ctx, engine)
	rest := words.notIn(slices.Concat([]string{
		item.Metric, item.Namespace, item.Selector, item.Resource, item.Object, item.Source, item.Backend, item.Query, item.Message,
	}, item.HPAs)...)
	shown := pageRow{Item: item, Raw: excerpt[rawSeries]{item.Series, item.SeriesCount, item.SeriesCount}}
	if r.record == nil {
		return shown, len(rest) == 0
	}
	latest := r.record.Latest
	shown.LeftOut = excerptOf(latest.Omitted, func(o verdict.Omission) bool { return rest.finds(o.Object) })
	if len(rest) == 0 {
		return shown, true
	}
	raw := excerptOf(engine.AllSeries(latest), rest.findsSeries)
	shown.Raw = excerpt[rawSeries]{seriesOf(raw.Shown), raw.Found, max(raw.Total, item.SeriesCount)}
	return shown, shown.LeftOut.Found > 0 || raw.Found > 0
}

// idOf makes an element's id from texts of any kind.
func idOf(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return fmt.Sprintf("id-%x", sum[:8])
}

// Seen is the part of Message between its reason and its fix.
func (r pageRow) Seen() string {
	return strings.TrimSuffix(strings.TrimPrefix(r.Message, string(r.Reason)+": "), "; "+r.Fix)
}
