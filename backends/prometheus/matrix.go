package prometheus

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	jsoniter "github.com/json-iterator/go"

	"github.com/plumbline/plumbline/backends"
)

// matrix is the data of a range query, by step.
type matrix struct {
	span       backends.Span
	resultType string
	series     []backends.Labels
	steps      [][]point
	points     int
}

// point is the sample of one of a matrix's series.
type point struct {
	value     float64
	series    int32
	histogram bool
}

func (m *matrix) read(in *jsoniter.Iterator) (err error) {
	*m = matrix{span: m.span, steps: make([][]point, m.span.Len())}
	var labels queryResult
	readSeries := func(in *jsoniter.Iterator, key string) bool {
		switch {
		case in.ReadNil():
		case key == "metric":
			m.series[len(m.series)-1] = labels.readLabels(in)
		case key == "values", key == "histograms":
			in.ReadArrayCB(func(in *jsoniter.Iterator) bool {
				err = m.readPoint(in, key == "histograms")
				return err == nil && in.Error == nil
			})
		default:
			in.Skip()
		}
		if labels.labels > maxLabels {
			err = errTooManyLabels
		}
		return err == nil && in.Error == nil
	}
	in.ReadObjectCB(func(in *jsoniter.Iterator, key string) bool {
		switch key {
		case "resultType":
			m.resultType = in.ReadString()
		case "result":
			in.ReadArrayCB(func(in *jsoniter.Iterator) bool {
				m.series = append(m.series, nil)
				return in.ReadObjectCB(readSeries)
			})
		default:
			in.Skip()
		}
		return err == nil && in.Error == nil
	})
	return err
}

// readPoint reads the pair [time, value] of the latest series. If the server has moved the steps, a
// sample counts for the next one.
func (m *matrix) readPoint(in *jsoniter.Iterator, histogram bool) (err error) {
	if !in.ReadArray() {
		return errors.New("a sample without a time")
	}
	at := unixTime(in.ReadFloat64())
	p := point{series: int32(len(m.series) - 1), histogram: histogram}
	switch {
	case !in.ReadArray():
		return errors.New("a sample without a value")
	case histogram:
		in.Skip()
	default:
		p.value, err = strconv.ParseFloat(in.ReadString(), 64)
	}
	if err != nil || in.ReadArray() {
		return errors.New("a sample that is no pair of numbers")
	}
	if step := int(math.Ceil(float64(at.Sub(m.span.Start)) / float64(m.span.Step))); step >= 0 && step < len(m.steps) {
		m.steps[step], m.points = append(m.steps[step], p), m.points+1
	}
	return nil
}

func (m *matrix) finish() error {
	if m.resultType != "matrix" {
		return fmt.Errorf("a result of type %q", m.resultType)
	}
	return nil
}
