package cwsim

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

var (
	aggregators = map[string]string{"SUM": "Sum", "AVG": "Average", "MIN": "Minimum", "MAX": "Maximum"}
	pointwise   = map[string]func(float64) float64{"ABS": math.Abs, "CEIL": math.Ceil, "FLOOR": math.Floor}
)

func (in *interpreter) function(name string, args []value) (value, error) {
	series := len(args) > 0 && args[0].scalar == nil && args[0].text == ""
	switch n := len(args); {
	case name == "METRICS" && n == 0:
		return in.metrics("")
	case name == "METRICS" && n == 1:
		return in.metrics(unquote(args[0].text))
	case name == "SEARCH" && n == 2:
		return in.search(unquote(args[0].text), unquote(args[1].text), cmp.Or(in.period, 300))
	case name == "SEARCH" && n == 3 && args[2].scalar != nil:
		return in.search(unquote(args[0].text), unquote(args[1].text), int64(*args[2].scalar))
	case !series:
	case aggregators[name] != "" && n == 1:
		return across(plainStats[aggregators[name]], args[0]), nil
	case pointwise[name] != nil && n == 1:
		return each(args[0], func(_ int, l line, out points) {
			for at, x := range l.points {
				out[at] = pointwise[name](x)
			}
		}), nil
	case name == "PERIOD" && n == 1:
		return number(float64(args[0].line(0).period)), nil
	case name == "REMOVE_EMPTY" && n == 1:
		return value{array: true, lines: slices.DeleteFunc(slices.Clone(args[0].lines), func(l line) bool { return len(l.points) == 0 })}, nil
	case name == "RATE" && n == 1:
		return each(args[0], rate), nil
	case name == "FILL" && n == 2:
		return each(args[0], func(i int, l line, out points) { in.fill(i, l, args[1], out) }), nil
	case name == "IF" && (n == 2 || n == 3):
		return each(args[0], func(i int, l line, out points) { choose(i, l, args[1:], out) }), nil
	}
	return value{}, fmt.Errorf("unsupported function or arguments: %s", name)
}

// metrics returns every metric of the call whose id holds a text, whoever put it there.
func (in *interpreter) metrics(part string) (value, error) {
	all := value{array: true}
	for _, q := range in.queries {
		if q.MetricStat == nil || !strings.Contains(q.ID, part) {
			continue
		}
		o, err := in.evaluate(q)
		if err != nil {
			return all, err
		}
		all.lines = append(all.lines, o.lines...)
	}
	return all, nil
}

// across makes one series of an array, skipping missing points, and a scalar of one series.
func across(stat func([]float64) float64, v value) value {
	if !v.array {
		values := slices.Collect(maps.Values(v.line(0).points))
		if len(values) == 0 {
			return number(math.NaN())
		}
		return number(stat(values))
	}
	grouped, result := map[int64][]float64{}, line{period: v.line(0).period, points: points{}}
	for _, l := range v.lines {
		for at, x := range l.points {
			grouped[at] = append(grouped[at], x)
		}
	}
	for at, values := range grouped {
		result.points[at] = stat(values)
	}
	return value{lines: []line{result}}
}

func each(v value, transform func(i int, l line, out points)) value {
	result := value{array: v.array}
	for i, l := range v.lines {
		out := points{}
		transform(i, l, out)
		l.points = out
		result.lines = append(result.lines, l)
	}
	return result
}

func rate(_ int, l line, out points) {
	times := slices.Sorted(maps.Keys(l.points))
	for i := 1; i < len(times); i++ {
		out[times[i]] = (l.points[times[i]] - l.points[times[i-1]]) / float64(times[i]-times[i-1])
	}
}

// fill invents a point for every period of the range, the newest included.
func (in *interpreter) fill(i int, l line, filler value, out points) {
	period := cmp.Or(l.period, in.period, 60)
	for at := in.span.start.Unix(); at < in.span.end.Unix(); at += period {
		if x, ok := l.points[at]; ok {
			out[at] = x
		} else if filler.text == "" {
			out[at] = filler.at(i, at)
		} else if x, ok := out[at-period]; ok {
			out[at] = x
		}
	}
}

func choose(i int, condition line, branches []value, out points) {
	for at, x := range condition.points {
		if x != 0 {
			out[at] = branches[0].at(i, at)
		} else if len(branches) > 1 {
			out[at] = branches[1].at(i, at)
		}
	}
}
