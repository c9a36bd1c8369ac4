package debug

import (
	"fmt"
	"strings"
)

// The box that the line is drawn in. The page's viewBox leaves a margin around it.
const (
	sparkWidth  = 120.0
	sparkHeight = 20.0
)

// sparkline is a history as SVG paths.
type sparkline struct {
	// Line breaks at each error, so that a failure never looks like a value.
	Line string
	// Errors has a tick under each.
	Errors string
}

// sparklineOf scales values from zero, so that noise does not look like a swing.
func sparklineOf(history []pastAnswer) sparkline {
	top := 0.0
	for _, p := range history {
		if p.Value != nil {
			top = max(top, *p.Value)
		}
	}
	var line, errors strings.Builder
	drawing := false
	for i, p := range history {
		x := sparkWidth
		if len(history) > 1 {
			x = sparkWidth * float64(i) / float64(len(history)-1)
		}
		if p.Value == nil {
			fmt.Fprintf(&errors, "M%.1f %.1fv3", x, sparkHeight)
			drawing = false
			continue
		}
		y := sparkHeight
		if top > 0 {
			y -= sparkHeight * (*p.Value / top)
		}
		if drawing {
			fmt.Fprintf(&line, "L%.1f %.1f", x, y)
		} else {
			fmt.Fprintf(&line, "M%.1f %.1fh0", x, y) // With round caps, a lone value is a dot.
		}
		drawing = true
	}
	return sparkline{line.String(), errors.String()}
}
