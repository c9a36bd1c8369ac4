package plot

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// chartOf has a value for each minute.
func chartOf(values ...float64) Chart {
	line := Line{Name: "value", Style: Main}
	for i, value := range values {
		line.Points = append(line.Points, Point{noon.Add(time.Duration(i) * time.Minute), value})
	}
	return Chart{Start: noon, End: noon.Add(time.Duration(len(values)-1) * time.Minute), Lines: []Line{line}}
}

func textOf(chart Chart) (text string) {
	for _, row := range chart.Text() {
		for _, cell := range row {
			text += cell.Text
		}
		text = strings.TrimRight(text, " ") + "\n"
	}
	return text
}

func TestPath(t *testing.T) {
	spike := make([]float64, 100_001)
	spike[50_003] = 4
	for _, row := range []struct {
		name   string
		values []float64
		want   string
	}{
		{"a value lasts until the next", []float64{1, 4, 4}, "M0 750H500V0H1000"},
		{"a failure breaks the line", []float64{4, math.NaN(), 2, math.Inf(1), 1}, "M0 0H250M500 500H750M999 750H1000"},
		{"one value among many keeps its peak", spike, "M0 1000H500V0V1000H1000"},
		{"a lone value is a dot", []float64{4}, "M999 0H1000"},
		{"no value is no line", nil, ""},
	} {
		if got := string(chartOf(row.values...).HTML()); !strings.Contains(got, ` d="`+row.want+`"`) {
			t.Errorf("%s: want %q in %s", row.name, row.want, got[strings.Index(got, "<path"):])
		}
	}
}

func TestScale(t *testing.T) {
	for highest, want := range map[float64]string{
		0: "0 1", 2: "0 1 2", 11: "0 3 6 9 12", 0.25: "0 0.1 0.2 0.3", 1800: "0 500 1k 1.5k 2k", 3e8: "0 100M 200M 300M",
	} {
		var labels []string
		for _, value := range chartOf(highest).scale(4) {
			labels = append(labels, short(value))
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("up to %v: %s, want %s", highest, got, want)
		}
	}
}

func TestTicks(t *testing.T) {
	for span, want := range map[time.Duration][]string{
		time.Minute:        {"12:00:00", "12:00:15", "12:00:30", "12:00:45", "12:01:00"},
		24 * time.Hour:     {"12:00", "18:00", "Mar 3", "06:00", "12:00"},
		7 * 24 * time.Hour: {"Mar 4", "Mar 6", "Mar 8"},
	} {
		var got []string
		for _, tick := range (Chart{Start: noon, End: noon.Add(span)}).ticks(5) {
			got = append(got, tick.label)
		}
		if !slices.Equal(got, want) {
			t.Errorf("over %s: %q, want %q", span, got, want)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "\"><script>\x1b[2J"
	chart := chartOf(1, 2)
	chart.Title, chart.Lines[0].Name, chart.Bands = name, name, []Band{{Name: name + "!", Style: Failure, From: noon, To: noon}}
	if page := string(chart.HTML()); strings.Contains(page, "<script") || strings.Contains(textOf(chart), "\x1b") {
		t.Errorf("got %s\n%q", page, textOf(chart))
	}
}

func TestText(t *testing.T) {
	chart := chartOf(1, 3, 3, 3, 3, 2, 2, 2)
	bare := chartOf(1, 3, 3, 0, 3, 2, 2, 2).Lines[0]
	bare.Name, bare.Style = "bare", Contrast
	chart.Lines, chart.Bands = append(chart.Lines, bare), []Band{{"held", Failure, noon.Add(3 * time.Minute), noon.Add(230 * time.Second)}}
	const want = `
     3 ┤          ╭───────────────────────────────────────╮
       │          │                                       │
     2 ┤          │                                       ╰───────────────────
       │          │
     1 ┤──────────╯
       │
     0 ┤                              ••••••••••
       └┬───────────────────┬─────────█████████─┬───────────────────┬─────────
      12:00               12:02               12:04               12:06
`
	if got := textOf(chart); "\n"+got != want {
		t.Errorf("got\n%s", got)
	}
}
