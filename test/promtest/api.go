package promtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
)

type reply struct {
	Status    string          `json:"status"`
	Data      json.RawMessage `json:"data,omitempty"`
	ErrorType string          `json:"errorType,omitempty"`
	Error     string          `json:"error,omitempty"`
	Warnings  []string        `json:"warnings,omitempty"`
	Infos     []string        `json:"infos,omitempty"`
	IsPartial bool            `json:"isPartial,omitempty"`
}

// badData is the caller's mistake.
type badData struct{ error }

func badParameter(name string, err error) error {
	return badData{fmt.Errorf("invalid parameter %q: %w", name, err)}
}

type endpoint func(*http.Request, storage.Queryable, Behavior) (reply, error)

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.FormValue("query")
	s.mu.Lock()
	s.calls++
	s.lastQuery = cmp.Or(query, s.lastQuery)
	s.mu.Unlock()
	s.routes.ServeHTTP(w, r)
}

func (s *Server) newRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle("/api/v1/query", s.serve(s.query, false))
	routes.Handle("/api/v1/query_range", s.serve(s.queryRange, false))
	routes.Handle("/api/v1/labels", s.serve(labelNames, true))
	routes.Handle("GET /api/v1/label/{name}/values", s.serve(labelValues, true))
	routes.Handle("/api/v1/series", s.serve(listSeries, true))
	return routes
}

func (s *Server) serve(answer endpoint, labelAPI bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		behavior := s.behavior
		s.mu.Unlock()
		if behavior.Delay > 0 {
			select {
			case <-time.After(behavior.Delay):
			case <-r.Context().Done():
				return
			}
		}
		switch {
		case behavior.Status != 0 && behavior.Body != "":
			w.WriteHeader(behavior.Status)
			_, _ = io.WriteString(w, behavior.Body)
			return
		case behavior.Status != 0:
			fail(w, behavior.Status, http.StatusText(behavior.Status))
			return
		case labelAPI && behavior.NoLabelAPIs:
			http.NotFound(w, r)
			return
		}

		s.catchUp(s.Now())
		var body reply
		err := s.store.read(func(data storage.Queryable) (err error) {
			body, err = answer(r, data, behavior)
			return err
		})
		if _, bad := errors.AsType[badData](err); bad {
			fail(w, http.StatusBadRequest, err.Error())
			return
		} else if err != nil {
			fail(w, http.StatusUnprocessableEntity, err.Error())
			return
		}
		body.Status, body.IsPartial = "success", behavior.Partial
		body.Warnings = append(body.Warnings, behavior.Warnings...)
		body.Infos = append(body.Infos, behavior.Infos...)
		send(w, http.StatusOK, body)
	}
}

func fail(w http.ResponseWriter, status int, message string) {
	kind := map[int]string{
		http.StatusBadRequest: "bad_data", http.StatusUnprocessableEntity: "execution", http.StatusServiceUnavailable: "unavailable",
	}[status]
	send(w, status, reply{Status: "error", ErrorType: cmp.Or(kind, "internal"), Error: message})
}

func send(w http.ResponseWriter, status int, body reply) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (s *Server) query(r *http.Request, data storage.Queryable, behavior Behavior) (reply, error) {
	at, err := timeParameter(r, "time", s.Now().UnixMilli())
	if err != nil {
		return reply{}, err
	}
	return s.evaluate(r, behavior, func(options promql.QueryOpts, text string) (promql.Query, error) {
		return s.engine.NewInstantQuery(r.Context(), data, options, text, time.UnixMilli(at))
	})
}

func (s *Server) queryRange(r *http.Request, data storage.Queryable, behavior Behavior) (reply, error) {
	start, startErr := timeParameter(r, "start", 0)
	end, endErr := timeParameter(r, "end", 0)
	step, stepErr := parseDuration(r.FormValue("step"))
	if err := cmp.Or(startErr, endErr, stepErr); err != nil || step < time.Millisecond || end < start {
		return reply{}, badData{errors.New("invalid start, end or step")}
	}
	const mostSteps = 11_000
	if (end-start)/step.Milliseconds() > mostSteps {
		return reply{}, badData{errors.New("exceeded maximum resolution of 11,000 points per timeseries")}
	}
	return s.evaluate(r, behavior, func(options promql.QueryOpts, text string) (promql.Query, error) {
		return s.engine.NewRangeQuery(r.Context(), data, options, text, time.UnixMilli(start), time.UnixMilli(end), step)
	})
}

func (s *Server) evaluate(r *http.Request, behavior Behavior, prepare func(promql.QueryOpts, string) (promql.Query, error)) (reply, error) {
	var lookback time.Duration
	var err error
	if raw := r.FormValue("lookback_delta"); raw != "" && !behavior.IgnoreLookbackDelta {
		if lookback, err = parseDuration(raw); err != nil {
			return reply{}, badParameter("lookback_delta", err)
		}
	}
	text := r.FormValue("query")
	query, err := prepare(promql.NewPrometheusQueryOpts(false, lookback, nil), text)
	if err != nil {
		return reply{}, badParameter("query", err)
	}
	defer query.Close()
	result := query.Exec(r.Context())
	s.mu.Lock()
	s.samples += query.Stats().Samples.TotalSamples
	s.mu.Unlock()
	if result.Err != nil {
		return reply{}, result.Err
	}
	if vector, ok := result.Value.(promql.Vector); ok && vector == nil {
		result.Value = promql.Vector{}
	}
	var body reply
	body.Warnings, body.Infos = result.Warnings.AsStrings(text, 10, 10)
	body.Data, err = json.Marshal(struct {
		ResultType parser.ValueType `json:"resultType"`
		Result     parser.Value     `json:"result"`
	}{result.Value.Type(), result.Value})
	return body, err
}

func labelNames(r *http.Request, data storage.Queryable, _ Behavior) (reply, error) {
	return listTexts(r, data, func(q storage.Querier, matchers []*labels.Matcher) ([]string, error) {
		names, _, err := q.LabelNames(r.Context(), nil, matchers...)
		return names, err
	})
}

func labelValues(r *http.Request, data storage.Queryable, _ Behavior) (reply, error) {
	name := model.UnescapeName(r.PathValue("name"), model.ValueEncodingEscaping)
	return listTexts(r, data, func(q storage.Querier, matchers []*labels.Matcher) ([]string, error) {
		values, _, err := q.LabelValues(r.Context(), name, nil, matchers...)
		return values, err
	})
}

func listTexts(r *http.Request, data storage.Queryable, list func(storage.Querier, []*labels.Matcher) ([]string, error)) (reply, error) {
	all := []string{}
	err := eachMatch(r, data, func(q storage.Querier, matchers []*labels.Matcher) error {
		texts, err := list(q, matchers)
		all = append(all, texts...)
		return err
	})
	if err != nil {
		return reply{}, err
	}
	slices.Sort(all)
	encoded, err := json.Marshal(slices.Compact(all))
	return reply{Data: encoded}, err
}

func listSeries(r *http.Request, data storage.Queryable, _ Behavior) (reply, error) {
	if len(r.Form["match[]"]) == 0 {
		return reply{}, badData{errors.New("no match[] parameter provided")}
	}
	found := map[string]labels.Labels{}
	err := eachMatch(r, data, func(q storage.Querier, matchers []*labels.Matcher) error {
		set := q.Select(r.Context(), false, nil, matchers...)
		for set.Next() {
			found[set.At().Labels().String()] = set.At().Labels()
		}
		return set.Err()
	})
	if err != nil {
		return reply{}, err
	}
	encoded, err := json.Marshal(append([]labels.Labels{}, slices.SortedFunc(maps.Values(found), labels.Compare)...))
	return reply{Data: encoded}, err
}

// eachMatch visits every match[] parameter, or no matchers at all if there is none.
func eachMatch(r *http.Request, data storage.Queryable, visit func(storage.Querier, []*labels.Matcher) error) error {
	start, startErr := timeParameter(r, "start", math.MinInt64)
	end, endErr := timeParameter(r, "end", math.MaxInt64)
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	sets, err := promQL.ParseMetricSelectors(r.Form["match[]"])
	if err != nil {
		return badParameter("match[]", err)
	}
	querier, err := data.Querier(start, end)
	if err != nil {
		return err
	}
	defer querier.Close()
	if len(sets) == 0 {
		return visit(querier, nil)
	}
	for _, matchers := range sets {
		if !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches("") }) {
			return badParameter("match[]", errors.New("match[] must contain at least one non-empty matcher"))
		}
		if err := visit(querier, matchers); err != nil {
			return err
		}
	}
	return nil
}

// timeParameter is in milliseconds since the epoch.
func timeParameter(r *http.Request, name string, absent int64) (int64, error) {
	raw := r.FormValue(name)
	if raw == "" {
		return absent, nil
	}
	if seconds, err := strconv.ParseFloat(raw, 64); err == nil {
		return int64(math.Round(seconds * 1000)), nil
	}
	t, err := time.Parse(time.RFC3339Nano, raw)
	if err != nil {
		return 0, badParameter(name, err)
	}
	return t.UnixMilli(), nil
}

func parseDuration(raw string) (time.Duration, error) {
	if seconds, err := strconv.ParseFloat(raw, 64); err == nil {
		return time.Duration(seconds * float64(time.Second)), nil
	}
	d, err := model.ParseDuration(raw)
	return time.Duration(d), err
}
