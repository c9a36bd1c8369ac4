package prometheus

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/model"

	"github.com/plumbline/plumbline/backends"
)

// Index lists what a server has. It asks for names, never for series, so its memory does not grow
// with their number. It is safe for concurrent use, and its errors are *backends.Error.
type Index struct{ client *client }

// OpenIndex never fails and never blocks, like Open.
func (s *Settings) OpenIndex(env backends.Env) *Index { return &Index{client: newClient(s, env)} }

// MetricNames returns, in order, the names of the series that match a PromQL selector and have had
// samples since a time. A server may add some that ended a few hours earlier.
func (x *Index) MetricNames(ctx context.Context, selector string, since time.Time) ([]string, error) {
	return x.labelValues(ctx, nameLabel, selector, since)
}

// LabelNames returns, in order, the label names of those series, without __name__.
func (x *Index) LabelNames(ctx context.Context, selector string, since time.Time) ([]string, error) {
	names, err := x.list(ctx, apiCall{operation: "labels", path: "labels"}, selector, since)
	return slices.DeleteFunc(names, func(name string) bool { return name == nameLabel }), err
}

// Close releases idle connections.
func (x *Index) Close() { x.client.transport.close() }

func (x *Index) labelValues(ctx context.Context, label, selector string, since time.Time) ([]string, error) {
	path := "label/" + url.PathEscape(model.EscapeName(label, model.ValueEncodingEscaping)) + "/values"
	return x.list(ctx, apiCall{operation: "label_values", path: path, getOnly: true}, selector, since)
}

func (x *Index) list(ctx context.Context, call apiCall, selector string, since time.Time) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, x.client.timeout)
	defer cancel()
	call.params = url.Values{"start": {strconv.FormatInt(since.Unix(), 10)}}
	if selector != "" {
		call.params.Set("match[]", selector)
	}
	var texts []string
	call.decode = func(data json.RawMessage) error {
		if len(data) == 0 {
			return nil // how some servers write an empty list
		}
		return json.Unmarshal(data, &texts)
	}
	said, err := x.client.do(ctx, call)
	if err != nil {
		return nil, err
	}
	if said.gap != "" {
		return nil, backends.Errorf(backends.PartialResult, fixIncomplete, "%s", said.gap)
	}
	slices.Sort(texts)
	return slices.Compact(texts), nil
}
