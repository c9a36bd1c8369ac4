package plot

import (
	_ "embed"
	"fmt"
	"html"
	"html/template"
	"math"
	"slices"
	"strings"
)

// CSS styles what HTML returns, for light and dark pages.
//
//go:embed plot.css
var CSS string

// The box that the lines are drawn in. It is stretched to the figure, and the labels are not.
const svgWidth, svgHeight = 1000, 1000

// HTML returns a figure that takes the width it is given. All text in it is escaped, and it has no
// script and no style attribute, so it passes a strict content policy.
func (c Chart) HTML() template.HTML {
	var b strings.Builder
	fmt.Fprintf(&b, `<figure class="plot"><svg role="img" aria-label="%s">`, html.EscapeString(c.Title))
	for _, band := range c.mergedBands() {
		from := min(c.position(band.From), 1-narrowestBand)
		fmt.Fprintf(&b, `<rect class="%s" x="%.2f%%" width="%.2f%%" height="100%%"><title>%s, %s to %s</title></rect>`,
			html.EscapeString(string(band.Style)), 100*from, 100*max(c.position(band.To)-from, narrowestBand), html.EscapeString(band.Name),
			band.From.In(c.Start.Location()).Format("Jan 2 15:04:05"), band.To.In(c.Start.Location()).Format("Jan 2 15:04:05"))
	}
	scale := c.scale(4)
	top := scale[len(scale)-1]
	for _, value := range scale {
		fmt.Fprintf(&b, `<line x2="100%%" y1="%.1[1]f%%" y2="%.1[1]f%%"/><text class="y" x="-6" y="%.1[1]f%%">%s</text>`, 100*(1-value/top), short(value))
	}
	for _, tick := range c.ticks(5) {
		fmt.Fprintf(&b, `<line x1="%.1[1]f%%" x2="%.1[1]f%%" y2="100%%"/><text class="x" x="%.1[1]f%%" y="100%%" dy="16">%s</text>`, 100*tick.position, tick.label)
	}
	fmt.Fprintf(&b, `<svg viewBox="0 0 %d %d" preserveAspectRatio="none">`, svgWidth, svgHeight)
	for _, line := range slices.Backward(c.Lines) {
		fmt.Fprintf(&b, `<path class="%s" d="%s"/>`, html.EscapeString(string(line.Style)), path(c.columns(line, svgWidth), top))
	}
	b.WriteString(`</svg></svg><figcaption>`)
	for _, entry := range c.Legend() {
		fmt.Fprintf(&b, `<span class="%s">%s</span> `, html.EscapeString(string(entry.Style)), html.EscapeString(entry.Name))
	}
	b.WriteString(`</figcaption></figure>`)
	return template.HTML(b.String())
}

// narrowestBand is a share of the axis: about a pixel on a phone.
const narrowestBand = 0.004

// mergedBands joins the bands of one name that are too close to tell apart.
func (c Chart) mergedBands() []Band {
	var merged []Band
	latest := map[string]int{}
	for _, band := range c.Bands {
		if i, ok := latest[band.Name]; ok && math.Abs(c.position(band.From)-c.position(merged[i].To)) < 1.0/svgWidth {
			merged[i].To = band.To
			continue
		}
		latest[band.Name], merged = len(merged), append(merged, band)
	}
	return merged
}

// path draws each column as a stroke from its lowest to its highest value, and joins them by levels.
func path(columns []column, top float64) string {
	var b strings.Builder
	height := func(value float64) int { return int(math.Round(svgHeight * (1 - min(value/top, 1)))) }
	penX, penY, down := 0, 0, false
	for x, column := range columns {
		if column.drawn && !down {
			penX, penY, down = x, height(column.low), true
			fmt.Fprintf(&b, "M%d %d", penX, penY)
		}
		for _, value := range []float64{column.low, column.high, column.last} {
			if y := height(value); column.drawn && y != penY {
				if penX != x {
					fmt.Fprintf(&b, "H%d", x)
				}
				penX, penY = x, y
				fmt.Fprintf(&b, "V%d", y)
			}
		}
		if down && (column.broken || x+1 == len(columns) || !columns[x+1].drawn) {
			down = false
			fmt.Fprintf(&b, "H%d", x+1)
		}
	}
	return b.String()
}
