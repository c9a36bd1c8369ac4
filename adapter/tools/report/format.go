package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/pflag"
)

// Format is the value of the -o flag.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

// AddFlag sets f to Text and binds it to -o and --output.
func (f *Format) AddFlag(flags *pflag.FlagSet) {
	*f = Text
	flags.VarP(f, "output", "o", "Format of the report: text or json.")
}

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	format := Format(strings.ToLower(text))
	if format != Text && format != JSON {
		return errors.New("write text or json")
	}
	*f = format
	return nil
}

// String implements pflag.Value.
func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Report is a value with JSON tags that can also print itself as text.
type Report interface {
	Print(*Printer)
}

// Write writes the report to out in this format.
func (f Format) Write(out io.Writer, r Report) error {
	if f == JSON {
		return WriteJSON(out, r)
	}
	p := New(out)
	r.Print(p)
	return p.Err()
}

// WriteJSON writes indented JSON. Characters that a terminal might act on are escaped, and those
// of a query, such as < and &, are not.
func WriteJSON(out io.Writer, value any) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encoding the report: %w", err)
	}
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(out)
	return err
}
