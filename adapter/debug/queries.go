// Package debug shows what the adapter was asked, what it saw, and what it made of that.
package debug

import (
	"bufio"
	"encoding/json"
	"net/http"

	"github.com/plumbline/plumbline/adapter"
)

// QueriesPath is where the report is served as JSON.
const QueriesPath = "/debug/queries"

// Report is the body of /debug/queries. Its JSON names are public.
type Report struct {
	Config configState `json:"config"`
	// Items come failures first, then by metric, namespace and selector.
	Items []Item `json:"items"`
}

// Queries serves the report as JSON, filtered by the parameters metric and namespace. It writes
// one item at a time, each on a line of its own.
func Queries(engine *adapter.Engine) http.Handler {
	return readOnly(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		// A write fails only if the caller has gone, and then so do all later ones.
		out := bufio.NewWriterSize(w, 32<<10)
		defer out.Flush()
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false) // Placeholders stay readable; nosniff keeps this from being taken for a page.
		_, _ = out.WriteString(`{"config":`)
		_ = encoder.Encode(configOf(engine))
		_, _ = out.WriteString(`,"items":[`)
		for i, row := range rowsOf(engine, filterOf(r)) {
			if i > 0 {
				_ = out.WriteByte(',')
			}
			if encoder.Encode(row.item(r.Context(), engine)) != nil {
				return
			}
		}
		_, _ = out.WriteString("]}\n")
	})
}
