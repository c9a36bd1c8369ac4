package prometheus

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jsoniter "github.com/json-iterator/go"

	"github.com/plumbline/plumbline/backends"
)

const fixTooLarge = "aggregate in the query, as with sum by (...), or narrow its selectors"

var (
	errTooManyBytes  = backends.Errorf(backends.BadQuery, fixTooLarge, "the reply is larger than %d MiB", backends.MaxResponseBytes>>20)
	errTooManySeries = backends.Errorf(backends.BadQuery, fixTooLarge, "the reply has more than %d series", backends.MaxSeries)
	errTooManyLabels = backends.Errorf(backends.BadQuery, fixTooLarge, "the reply has more than %d labels", maxLabels)

	errNoInstantResult = backends.Errorf(backends.BadQuery, "write a query that gives one number for each series, as last_over_time does of a range",
		"the result is a range or a string")
)

const (
	// maxProbeRows allows several probes for each of the most objects that a reply can have.
	maxProbeRows = 10 * backends.MaxSeries
	// maxLabels keeps the rows of a reply with very short labels from taking many times its size.
	maxLabels  = 2_000_000
	maxRemarks = 10
)

// dataReader decodes the data of a reply.
type dataReader struct {
	// read takes the value of the key data, if there is one.
	read func(*jsoniter.Iterator) error
	// finish is called if the reply is whole, and a success.
	finish func() error
}

// remarks are what a server says about a successful reply, fit for a message.
type remarks struct {
	// gap is empty unless data may be missing.
	gap    string
	advice []string
}

// decodeReply reads a reply that came with status 200. It makes one pass, and stops at the first
// limit that is passed.
func (c *client) decodeReply(body []byte, data dataReader, confined bool) (remarks, error) {
	var (
		status       string
		partial      bool
		gaps, advice []string
		err          error
	)
	in := jsoniter.ParseBytes(jsoniter.ConfigDefault, body)
	in.ReadObjectCB(func(in *jsoniter.Iterator, key string) bool {
		switch key {
		case "status":
			status = in.ReadString()
		case "data":
			err = data.read(in)
		case "isPartial":
			partial = !in.ReadNil() && in.ReadBool()
		case "warnings", "infos":
			in.ReadArrayCB(func(in *jsoniter.Iterator) bool {
				// Before Prometheus 2.54, infos came as warnings.
				remark, list := in.ReadString(), &advice
				if key == "warnings" && !strings.HasPrefix(remark, "PromQL info") {
					list = &gaps
				}
				if len(*list) < maxRemarks {
					*list = append(*list, remark)
				}
				return in.Error == nil
			})
		default:
			in.Skip()
		}
		return err == nil && in.Error == nil
	})
	switch {
	case err != nil:
	case in.Error != nil || in.WhatIsNext() != jsoniter.InvalidValue || !errors.Is(in.Error, io.EOF):
		err = errors.New("not one JSON object")
	case status == "error":
		err = c.statusFailure(http.StatusOK, body, confined)
	case status == "success":
		err = data.finish()
	default:
		err = errors.New("no status")
	}
	if known, ok := errors.AsType[*backends.Error](err); ok {
		return remarks{}, known
	} else if err != nil {
		return remarks{}, c.garbledFailure(body)
	}

	said := remarks{advice: c.quoteRemarks(advice, confined)}
	if len(gaps) > 0 {
		said.gap = "the server warns: " + c.quoteRemarks(gaps, confined)[0]
	} else if partial {
		said.gap = "the server marks its answer isPartial"
	}
	return said, nil
}

// position is where in the query as sent an annotation points, which is no help to a user.
var position = regexp.MustCompile(` \(\d+:\d+\)$`)

// quoteRemarks sorts them, since a server's order changes from call to call.
func (c *client) quoteRemarks(all []string, confined bool) []string {
	for i, remark := range all {
		all[i] = c.quote(position.ReplaceAllString(remark, ""), confined)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// row is one series of an instant vector.
type row struct {
	labels    backends.Labels
	value     float64
	histogram bool
	// stamp is the time that the server puts on the result, in Unix seconds.
	stamp float64
}

// queryResult is the data of an instant query.
type queryResult struct {
	resultType string
	rows       []row
	scalar     sample

	// series counts the rows that answer no probe.
	series, labels int
	// previous has the labels of the last row, so that rows share the texts that they have in common.
	previous backends.Labels
}

func (q *queryResult) read(in *jsoniter.Iterator) (err error) {
	*q = queryResult{}
	in.ReadObjectCB(func(in *jsoniter.Iterator, key string) bool {
		switch key {
		case "resultType":
			q.resultType = in.ReadString()
		case "result":
			in.ReadArrayCB(func(in *jsoniter.Iterator) bool {
				if in.WhatIsNext() != jsoniter.ObjectValue {
					return q.scalar.readPart(in)
				}
				err = q.readRow(in)
				return err == nil
			})
		default:
			in.Skip()
		}
		return err == nil && in.Error == nil
	})
	return err
}

func (q *queryResult) finish() error {
	switch {
	case q.resultType == "vector" && q.scalar.count == 0:
		return nil
	case q.resultType == "scalar":
		q.rows = make([]row, 1)
		return q.scalar.store(&q.rows[0])
	case q.resultType == "matrix", q.resultType == "string":
		return errNoInstantResult
	}
	return fmt.Errorf("a result of type %q", q.resultType)
}

func (q *queryResult) readRow(in *jsoniter.Iterator) error {
	var r row
	var value sample
	isRange := false
	in.ReadObjectCB(func(in *jsoniter.Iterator, key string) bool {
		switch {
		case in.ReadNil():
		case key == "metric":
			r.labels = q.readLabels(in)
		case key == "value":
			in.ReadArrayCB(value.readPart)
		default:
			r.histogram = r.histogram || key == "histogram"
			isRange = isRange || key == "values" || key == "histograms"
			in.Skip()
		}
		return in.Error == nil && q.labels <= maxLabels
	})
	if r.labels.Get(probeLabel) == "" {
		q.series++
	}
	q.rows = append(q.rows, r)
	switch {
	case q.labels > maxLabels:
		return errTooManyLabels
	case q.series > backends.MaxSeries || len(q.rows)-q.series > maxProbeRows:
		return errTooManySeries
	case isRange:
		return errNoInstantResult
	case in.Error != nil || r.histogram:
		return in.Error
	}
	return value.store(&q.rows[len(q.rows)-1])
}

func (q *queryResult) readLabels(in *jsoniter.Iterator) backends.Labels {
	count := 0
	in.ReadObjectCB(func(in *jsoniter.Iterator, name string) bool {
		if count == len(q.previous) {
			q.previous = append(q.previous, backends.Label{})
		}
		label := &q.previous[count]
		replaceIfDifferent(&label.Name, name)
		replaceIfDifferent(&label.Value, in.ReadString())
		count, q.labels = count+1, q.labels+1
		return in.Error == nil && q.labels <= maxLabels
	})
	return append(make(backends.Labels, 0, count), q.previous[:count]...)
}

func replaceIfDifferent(kept *string, text string) {
	if *kept != text {
		*kept = strings.ToValidUTF8(text, "\ufffd")
	}
}

// sample is the pair [time, "value"].
type sample struct {
	parts [2]string
	count int
}

func (s *sample) readPart(in *jsoniter.Iterator) bool {
	part := &s.parts[min(s.count, 1)]
	if s.count++; in.WhatIsNext() == jsoniter.StringValue {
		*part = in.ReadString()
	} else {
		*part = string(in.ReadNumber())
	}
	return in.Error == nil
}

func (s *sample) store(r *row) error {
	if s.count != len(s.parts) {
		return errors.New("a sample that is no pair")
	}
	var stampErr, valueErr error
	r.stamp, stampErr = strconv.ParseFloat(s.parts[0], 64)
	r.value, valueErr = strconv.ParseFloat(s.parts[1], 64)
	return errors.Join(stampErr, valueErr)
}
