package report

import (
	"math"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/plumbline/plumbline/backends/message"
)

// line is printable spans, shown with a space between them.
type line []Span

func (l line) width() int {
	total := max(len(l)-1, 0)
	for _, span := range l {
		total += columns(span.text)
	}
	return total
}

// wrap fills lines of at most limit columns. It breaks between words, and inside one only if the
// word is longer than a line.
func wrap(limit int, spans ...Span) []line {
	var lines []line
	used := 0
	for _, span := range spans {
		for word := range strings.FieldsSeq(message.Clip(span.text, math.MaxInt)) {
			for word != "" {
				var piece string
				piece, word = cut(word, limit)
				size := columns(piece)
				if len(lines) == 0 || used+1+size > limit {
					lines, used = append(lines, line{{piece, span.style}}), size
					continue
				}
				last := &lines[len(lines)-1]
				if end := &(*last)[len(*last)-1]; end.style == span.style {
					end.text += " " + piece
				} else {
					*last = append(*last, Span{piece, span.style})
				}
				used += 1 + size
			}
		}
	}
	return lines
}

// cut splits off as much of word as fits in limit columns, and at least one character.
func cut(word string, limit int) (head, rest string) {
	used := 0
	for i, r := range word {
		if used += runeColumns(r); used > limit && i > 0 {
			return word[:i], word[i:]
		}
	}
	return word, ""
}

func columns(text string) int {
	total := 0
	for _, r := range text {
		total += runeColumns(r)
	}
	return total
}

func runeColumns(r rune) int {
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}
