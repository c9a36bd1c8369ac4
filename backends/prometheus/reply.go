package prometheus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/backends"
)

const fixTooLarge = "aggregate in the query, as with sum by (...), or narrow its selectors"

var (
	errTooManyBytes  = backends.Errorf(backends.BadQuery, fixTooLarge, "the reply is larger than %d MiB", backends.MaxResponseBytes>>20)
	errTooManySeries = backends.Errorf(backends.BadQuery, fixTooLarge, "the reply has more than %d series", backends.MaxSeries)
)

// maxProbeRows allows several probes for each of the most objects that a reply can have.
const maxProbeRows = 10 * backends.MaxSeries

// envelope is what every reply of the API has.
type envelope struct {
	Status    string          `json:"status"`
	Data      json.RawMessage `json:"data"`
	ErrorType string          `json:"errorType"`
	Error     string          `json:"error"`
	Warnings  []string        `json:"warnings"`
	Infos     []string        `json:"infos"`
	IsPartial bool            `json:"isPartial"`
	// Message is how AWS and some gateways explain a refusal.
	Message string `json:"message"`
}

// remarks are what a server says about a successful reply, fit for a message.
type remarks struct {
	// gap is empty unless data may be missing.
	gap    string
	advice []string
}

// position is where in the query as sent an annotation points, which is no help to a user.
var position = regexp.MustCompile(` \(\d+:\d+\)$`)

// open decodes a reply that came with status 200.
func (c *client) open(body []byte, call apiCall) (remarks, error) {
	var reply envelope
	err := json.Unmarshal(body, &reply)
	switch {
	case err == nil && reply.Status == "error":
		return remarks{}, c.statusFailure(http.StatusOK, body, call.confined)
	case err == nil && reply.Status == "success":
		err = call.decode(reply.Data)
	case err == nil:
		err = errors.New("no status")
	}
	if known, ok := errors.AsType[*backends.Error](err); ok {
		return remarks{}, known
	} else if err != nil {
		return remarks{}, c.garbledFailure(body)
	}

	const maxAdvice = 10
	var said remarks
	var gaps []string
	for i, remark := range slices.Concat(reply.Warnings, reply.Infos) {
		shown := c.censor.quote(position.ReplaceAllString(remark, ""), call.confined)
		// Before Prometheus 2.54, infos came as warnings.
		if i < len(reply.Warnings) && !strings.HasPrefix(remark, "PromQL info") {
			gaps = append(gaps, shown)
		} else if len(said.advice) < maxAdvice && !slices.Contains(said.advice, shown) {
			said.advice = append(said.advice, shown)
		}
		if len(gaps) == maxAdvice {
			break
		}
	}
	slices.Sort(said.advice)
	if len(gaps) > 0 {
		said.gap = "the server warns: " + slices.Min(gaps)
	} else if reply.IsPartial {
		said.gap = "the server marks its answer isPartial"
	}
	return said, nil
}

// row is one series of an instant vector.
type row struct {
	labels    backends.Labels
	value     float64
	histogram bool
	// stamp is the time that the server puts on the result, in Unix seconds.
	stamp float64
}

// decodeVector counts as it goes, so that a reply of countless tiny series takes little memory.
func decodeVector(data json.RawMessage) ([]row, error) {
	var result struct {
		ResultType string `json:"resultType"`
		Result     vector `json:"result"`
	}
	if err := json.Unmarshal(data, &result); err != nil {
		return nil, err
	}
	if result.ResultType != "vector" {
		return nil, fmt.Errorf("a result of type %q", result.ResultType)
	}
	return result.Result, nil
}

type vector []row

// UnmarshalJSON implements json.Unmarshaler.
func (v *vector) UnmarshalJSON(raw []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if first, err := decoder.Token(); err != nil || (first != json.Delim('[') && first != nil) {
		return errors.New("the result is not a list")
	}
	series := 0
	for decoder.More() {
		var item struct {
			Metric    map[string]string  `json:"metric"`
			Value     [2]json.RawMessage `json:"value"`
			Histogram json.RawMessage    `json:"histogram"`
		}
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		if item.Metric[probeLabel] == "" {
			series++
		}
		if series > backends.MaxSeries || len(*v)-series > maxProbeRows {
			return errTooManySeries
		}
		r := row{labels: make(backends.Labels, 0, len(item.Metric)), histogram: len(item.Histogram) > 0 && item.Histogram[0] == '['}
		if !r.histogram {
			var err error
			if r.value, err = strconv.ParseFloat(string(bytes.Trim(item.Value[1], `"`)), 64); err != nil {
				return err
			}
		}
		r.stamp, _ = strconv.ParseFloat(string(item.Value[0]), 64) // A histogram has none here.
		for name, value := range item.Metric {
			r.labels = append(r.labels, backends.Label{Name: name, Value: value})
		}
		*v = append(*v, r)
	}
	return nil
}
