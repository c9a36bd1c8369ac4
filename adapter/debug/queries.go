package debug

import (
	"encoding/json"
	"net/http"

	"github.com/plumbline/plumbline/adapter"
)

// QueriesPath is where the report is served as JSON.
const QueriesPath = "/debug/queries"

// Queries serves the report as JSON, filtered by the parameters metric and namespace.
func Queries(engine *adapter.Engine) http.Handler {
	return readOnly(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false) // Placeholders stay readable; nosniff keeps this from being taken for a page.
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(gather(r.Context(), engine, filterOf(r))) // It fails only if the caller has gone.
	})
}

func filterOf(r *http.Request) Filter {
	parameters := r.URL.Query()
	return Filter{Metric: parameters.Get("metric"), Namespace: parameters.Get("namespace")}
}

func readOnly(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this endpoint is read-only", http.StatusMethodNotAllowed)
			return
		}
		next(w, r)
	})
}
