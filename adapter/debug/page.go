package debug

import (
	"bytes"
	_ "embed"
	"html/template"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

const (
	// pageSize keeps the page quick in a browser, however many queries there are.
	pageSize = 100
	// contentPolicy admits the page's own files only, and keeps its script from turning text into HTML.
	contentPolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src data:; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

var (
	//go:embed assets/page.html
	pageText string
	//go:embed assets/style.css
	style string
	//go:embed assets/page.js
	script string
)

// pageTemplate is parsed at first use, since most adapters never show the page.
var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"number":    func(value *float64) string { return message.Number(*value) },
		"seconds":   func(age *float64) string { return backends.Duration(time.Duration(*age) * time.Second).String() },
		"stamp":     func(at time.Time) string { return at.UTC().Format("Jan 2 15:04:05") },
		"sparkline": sparklineOf,
		"id":        idOf,
	}).Parse(pageText))
})

// view is what the page shows.
type view struct {
	Config configState
	Search string
	Filter filter
	Now    time.Time
	// The counts are of all rows that the filter admits, whatever the search.
	Failing, Served, Expired, Unasked int
	// Rows are numbers First to Last of the Matches.
	Rows                 []pageRow
	First, Last, Matches int
	// Previous and Next are links, or empty.
	Previous, Next string
}

// Found returns those of a source's problems that the search finds.
func (v view) Found(problems []config.Problem) excerpt[config.Problem] {
	words := searchOf(v.Search)
	return excerptOf(problems, func(p config.Problem) bool { return words.finds(p.String()) })
}

func page(engine *adapter.Engine) http.Handler {
	return readOnly(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		if err := pageTemplate().Execute(&body, viewOf(engine, r)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", contentPolicy)
		_, _ = body.WriteTo(w) // It fails only if the caller has gone.
	})
}

func asset(contentType, text string) http.Handler {
	return readOnly(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType+"; charset=utf-8")
		_, _ = io.WriteString(w, text) // It fails only if the caller has gone.
	})
}

func viewOf(engine *adapter.Engine, r *http.Request) view {
	parameters := r.URL.Query()
	v := view{Config: configOf(engine), Search: parameters.Get("q"), Filter: filterOf(r), Now: time.Now()}
	matches := rowsOf(engine, v.Filter)
	for _, row := range matches {
		switch {
		case row.rank == failing:
			v.Failing++
		case row.rank == unasked:
			v.Unasked++
		case hasExpired(row.record.Latest):
			v.Expired++
		default:
			v.Served++
		}
	}
	words := searchOf(v.Search)
	if len(words) > 0 {
		matches = slices.DeleteFunc(matches, func(row row) bool {
			_, found := row.search(r.Context(), engine, words)
			return !found
		})
	}

	pages := max(1, (len(matches)+pageSize-1)/pageSize)
	number, _ := strconv.Atoi(parameters.Get("page")) // Anything else is the first.
	number = min(max(number, 1), pages)
	v.Matches, v.First, v.Last = len(matches), (number-1)*pageSize+1, min(number*pageSize, len(matches))
	for _, row := range matches[v.First-1 : v.Last] {
		v.Rows = append(v.Rows, row.onPage(r.Context(), engine, words))
	}
	link := func(to int) string {
		parameters.Set("page", strconv.Itoa(to))
		return "?" + parameters.Encode()
	}
	if number > 1 {
		v.Previous = link(number - 1)
	}
	if number < pages {
		v.Next = link(number + 1)
	}
	return v
}
