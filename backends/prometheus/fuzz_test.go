package prometheus

import (
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/plumbline/plumbline/backends"
)

func checkFailure(t *testing.T, failure *backends.Error) {
	t.Helper()
	if text := failure.Error(); failure.Seen == "" || failure.Fix == "" || len(text) > backends.MaxMessage || strings.ContainsFunc(text, unicode.IsControl) {
		t.Errorf("%q is no fit message", text)
	}
}

func FuzzRangeAndErrorReplies(f *testing.F) {
	f.Add([]byte(`{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"a":"b"},"values":[[60,"1"],[90.5,"NaN"]]},` +
		`{"metric":null,"histograms":[[120,{"count":"1"}]]}]},"warnings":["late"]}`))
	f.Add([]byte(`{"status":"error","errorType":"bad_data","error":"unknown parameter \"step\""}`))
	f.Add([]byte(`{"error":{"code":403,"message":"denied","status":"PERMISSION_DENIED"}}`))
	f.Add([]byte("<html><title>Sign in</title></html>"))
	c := newClient(&Settings{URL: "http://prometheus"}, backends.Env{})
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, status := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusServiceUnavailable} {
			checkFailure(t, c.statusFailure(status, body, false))
		}
		m := matrix{span: backends.Span{Start: time.Unix(60, 0), End: time.Unix(180, 0), Step: time.Minute}}
		if _, err := c.decodeReply(body, dataReader{m.read, m.finish}, false); err != nil {
			checkFailure(t, backends.AsError(err))
			return
		}
		points := 0
		for _, step := range m.steps {
			for _, p := range step {
				if points++; p.series < 0 || int(p.series) >= len(m.series) {
					t.Errorf("a point is of series %d of %d", p.series, len(m.series))
				}
			}
		}
		if len(m.steps) != m.span.Len() || points != m.points {
			t.Errorf("got %d steps with %d points, want %d with %d", len(m.steps), points, m.span.Len(), m.points)
		}
	})
}

// A verbatim query is not parsed. But if it is PromQL, no name may change what it consists of.
func FuzzVerbatimKeepsStructure(f *testing.F) {
	f.Add("x{a=\"<<name>>\", b=`<<name>>`, c=~'<<name>>.*'} # it's <<name>>", `"} or y{a="`)
	f.Add(`sum(x{a!="\"<<name>>"}) or label_replace(y, "a", "}", "b", "{")`, "\\`\n#")
	f.Fuzz(func(t *testing.T, text, name string) {
		template, problems := Compile(Spec{Query: text, Verbatim: true}, "", backends.Options{})
		if len(problems) > 0 || name == "" || strings.ContainsRune(name, utf8.RuneError) {
			return
		}
		structure := func(name string) (matchers string, ok bool) {
			query, err := template.Resolve(backends.Request{Namespace: "shop", Name: name})
			if err != nil {
				return "", false
			}
			parsed, err := promQL.ParseExpr(query.String())
			if err != nil {
				return "", false
			}
			for _, s := range selectors(parsed) {
				for _, m := range s.LabelMatchers {
					matchers += m.Name + m.Type.String() + ","
				}
				matchers += ";"
			}
			return matchers, true
		}
		want, isPromQL := structure("a")
		if got, ok := structure(name); isPromQL && ok && got != want {
			t.Errorf("%q gives the matchers %s, want %s", name, got, want)
		}
	})
}
