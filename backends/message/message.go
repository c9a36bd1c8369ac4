// Package message puts foreign text, numbers, times and suggestions into the messages that users read.
package message

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Clip makes foreign text fit for a message or a terminal: one line of printable characters, in at
// most limit bytes.
func Clip(text string, limit int) string {
	const ellipsis = "..."
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	text = strings.Join(strings.Fields(text), " ")
	if len(text) <= limit {
		return text
	}
	end := max(limit-len(ellipsis), 0)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

// Quote makes a user's text fit for a message, and keeps stray spaces visible.
func Quote(text string) string { return fmt.Sprintf("%.120q", text) }

// Stamp is how a message writes a sample's time.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Number writes a value for a person: a whole number in full, else about six digits. A value that
// is not zero never reads 0.
func Number(value float64) string {
	if size := math.Abs(value); size >= 1e5 && size < 1e18 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 6, 64)
}

// Count reads "1 metric" or "2 metrics".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
