// Package message puts foreign text, times and suggestions into the messages that users read.
package message

import (
	"fmt"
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
