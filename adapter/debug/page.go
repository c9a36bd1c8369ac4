package debug

import (
	"bytes"
	_ "embed"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/report"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const (
	// pageSize keeps the page quick in a browser, however many queries there are.
	pageSize = 100
	// maxProblems is how many of a source's problems the page lists.
	maxProblems = 20
)

var (
	//go:embed assets/page.html
	pageText string
	//go:embed assets/style.css
	style []byte

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"number":    func(value *float64) string { return report.Number(*value) },
		"seconds":   func(age *float64) string { return backends.Duration(time.Duration(*age) * time.Second).String() },
		"stamp":     message.Stamp,
		"sparkline": sparklineOf,
		"shown":     func(count int) int { return min(count, maxProblems) },
	}).Parse(pageText))
)

// view is what the page shows.
type view struct {
	Config Config
	Search string
	Filter filter
	Now    time.Time
	// The counts are of all items, whatever the search.
	Failing, Served, Unasked int
	// Items are numbers First to Last of the Matches.
	Items                []Item
	First, Last, Matches int
	// Previous and Next are links, or empty.
	Previous, Next string
}

func page(engine *adapter.Engine) http.Handler {
	return readOnly(func(w http.ResponseWriter, r *http.Request) {
		v := viewOf(engine, r)
		var body bytes.Buffer
		if err := pageTemplate.Execute(&body, v); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'")
		_, _ = body.WriteTo(w) // It fails only if the caller has gone.
	})
}

func stylesheet(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/css; charset=utf-8")
	_, _ = w.Write(style) // It fails only if the caller has gone.
}

func viewOf(engine *adapter.Engine, r *http.Request) view {
	parameters := r.URL.Query()
	v := view{Config: configOf(engine), Search: parameters.Get("q"), Filter: filterOf(r), Now: time.Now()}
	matches := rowsOf(engine, v.Filter)
	for _, row := range matches {
		switch row.rank {
		case failing:
			v.Failing++
		case served:
			v.Served++
		default:
			v.Unasked++
		}
	}
	if words := strings.Fields(strings.ToLower(v.Search)); len(words) > 0 {
		matches = slices.DeleteFunc(matches, func(row row) bool { return !row.item(r.Context(), engine).mentions(words) })
	}

	pages := max(1, (len(matches)+pageSize-1)/pageSize)
	number, _ := strconv.Atoi(parameters.Get("page")) // Anything else is the first.
	number = min(max(number, 1), pages)
	v.Matches, v.First, v.Last = len(matches), (number-1)*pageSize+1, min(number*pageSize, len(matches))
	for _, row := range matches[v.First-1 : v.Last] {
		v.Items = append(v.Items, row.item(r.Context(), engine))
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

// mentions reports whether each word, in lower case, is somewhere in the item.
func (i Item) mentions(words []string) bool {
	text := strings.ToLower(strings.Join(append([]string{
		i.Metric, i.Namespace, i.Selector, i.Resource, i.Object, i.Source, i.Backend, i.Query, i.Message,
	}, i.HPAs...), " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// Seen is the part of Message between its reason and its fix.
func (i Item) Seen() string {
	return strings.TrimSuffix(strings.TrimPrefix(i.Message, string(i.Reason)+": "), "; "+i.Fix)
}
