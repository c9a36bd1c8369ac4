// Package report prints what the commands have to say: text for a terminal, or JSON for a program.
//
// All text is treated as foreign. It becomes printable characters on as many lines as it needs, so
// callers may pass on a server's message or a user's name as it is.
package report

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Width is the most columns that a line takes.
const Width = 100

// style is the parameter of an ANSI colour sequence. The words of a report never depend on it.
type style string

const (
	bold  style = "1"
	faint style = "2"
	red   style = "31"
	green style = "32"
	amber style = "33"
)

// Span is text in one style.
type Span struct {
	text  string
	style style
}

// Plain is ordinary text.
func Plain(text string) Span { return Span{text: text} }

// Bold is a heading or a name.
func Bold(text string) Span { return Span{text, bold} }

// Faint is text that may be skipped.
func Faint(text string) Span { return Span{text, faint} }

// Good is a success.
func Good(text string) Span { return Span{text, green} }

// Warn is something to look at.
func Warn(text string) Span { return Span{text, amber} }

// Bad is a failure.
func Bad(text string) Span { return Span{text, red} }

// Printer writes a text report. It keeps the first error of its writer for Err.
type Printer struct {
	out    io.Writer
	colour bool
	err    error
}

// New returns a Printer that uses colour if out is a terminal and NO_COLOR is not set.
func New(out io.Writer) *Printer {
	return &Printer{out: out, colour: wantsColour(isTerminal(out))}
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func wantsColour(terminal bool) bool {
	return terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// Err returns the first error that writing met.
func (p *Printer) Err() error { return p.err }

// Blank prints an empty line.
func (p *Printer) Blank() { p.emit("") }

// Line prints the spans with a space between them, wrapped, each line indented.
func (p *Printer) Line(indent int, spans ...Span) {
	for _, l := range wrap(Width-indent, spans...) {
		p.emit(spaces(indent) + p.paint(l))
	}
}

// Item prints a short label, and the spans wrapped in a column to its right.
func (p *Printer) Item(indent int, label Span, spans ...Span) {
	head := wrap(Width, label)
	if len(head) != 1 || indent+head[0].width() > Width/2 {
		p.Line(indent, append([]Span{label}, spans...)...)
		return
	}
	hang := indent + head[0].width() + 1
	body := wrap(Width-hang, spans...)
	if len(body) == 0 {
		body = []line{nil}
	}
	lead := spaces(indent) + p.paint(head[0]) + " "
	for _, l := range body {
		p.emit(lead + p.paint(l))
		lead = spaces(hang)
	}
}

// Drawing prints the spans side by side on one line, exactly as they are. They must hold no foreign text.
func (p *Printer) Drawing(spans []Span) {
	var text strings.Builder
	for _, span := range spans {
		text.WriteString(p.paint(line{span}))
	}
	p.emit(text.String())
}

func (p *Printer) paint(l line) string {
	parts := make([]string, len(l))
	for i, span := range l {
		parts[i] = span.text
		if p.colour && span.style != "" && span.text != " " {
			parts[i] = "\x1b[" + string(span.style) + "m" + span.text + "\x1b[0m"
		}
	}
	return strings.Join(parts, " ")
}

func (p *Printer) emit(text string) {
	if p.err == nil {
		_, p.err = fmt.Fprintln(p.out, strings.TrimRight(text, " "))
	}
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }
