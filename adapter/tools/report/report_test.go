package report

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
)

func TestPrinter(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for _, tt := range []struct {
		name   string
		colour bool
		print  func(*Printer)
		want   []string
	}{
		{"a line of 100 columns is not broken", false,
			func(p *Printer) { p.Line(2, Plain(x(96)+" y")) },
			[]string{"  " + x(96) + " y"}},
		{"a longer line breaks between words and keeps its indent", false,
			func(p *Printer) { p.Line(2, Plain(x(96)), Bad("yz")) },
			[]string{"  " + x(96), "  yz"}},
		{"a word longer than a line is broken, and none of it lost", false,
			func(p *Printer) { p.Line(0, Plain(x(130))) },
			[]string{x(100), x(30)}},
		{"wide characters take two columns", false,
			func(p *Printer) { p.Line(0, Plain(strings.Repeat("語", 51))) },
			[]string{strings.Repeat("語", 50), "語"}},
		{"control characters never reach the terminal", true,
			func(p *Printer) { p.Line(0, Plain("a\x1b[2J\r\nb\u202e\u009bc")) },
			[]string{"a [2J b c"}},
		{"an item hangs beside its label", false,
			func(p *Printer) { p.Item(2, Faint("fix:"), Plain(x(90)+" next")) },
			[]string{"  fix: " + x(90), "       next"}},
		{"an item without text is its label", false,
			func(p *Printer) { p.Item(0, Good("ok")) },
			[]string{"ok"}},
		{"columns align, and notes stand under their row", false,
			func(p *Printer) {
				p.Table(0, []string{"METRIC", "VALUE", "VERDICT"}, []Row{
					{Cells: []Span{Plain("queue-depth"), Plain("12"), Good("ok")}},
					{Cells: []Span{Plain("rps"), {}, Bad("Stale")}, Notes: []Span{Plain("no sample")}},
				})
			},
			[]string{"METRIC       VALUE  VERDICT", "queue-depth  12     ok", "rps                 Stale", "    no sample"}},
		{"the widest column wraps", false,
			func(p *Printer) { p.Table(0, nil, []Row{{Cells: []Span{Plain(x(110)), Plain("12345678")}}}) },
			[]string{x(90) + "  12345678", x(20)}},
		{"colour takes no columns", true,
			func(p *Printer) {
				p.Table(0, nil, []Row{{Cells: []Span{Bad("no go"), Plain("1")}}, {Cells: []Span{Plain("ok"), Plain("2")}}})
			},
			[]string{"\x1b[31mno go\x1b[0m  1", "ok     2"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var out strings.Builder
			p := New(&out)
			p.colour = p.colour || tt.colour
			tt.print(p)
			if diff := cmp.Diff(strings.Join(tt.want, "\n")+"\n", out.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestColour(t *testing.T) {
	for _, tt := range []struct {
		name, noColor, term string
		terminal, want      bool
	}{
		{"a terminal gets colour", "", "xterm", true, true},
		{"a pipe does not", "", "xterm", false, false},
		{"NO_COLOR turns it off", "1", "xterm", true, false},
		{"so does a dumb terminal", "", "dumb", true, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Setenv("NO_COLOR", tt.noColor)
			t.Setenv("TERM", tt.term)
			if got := wantsColour(tt.terminal); got != tt.want {
				t.Errorf("got %v", got)
			}
		})
	}
}

type greeting struct {
	Text string `json:"text"`
}

func (g greeting) Print(p *Printer) { p.Line(0, Plain(g.Text)) }

func TestFormat(t *testing.T) {
	for _, tt := range []struct {
		name string
		args []string
		want string
	}{
		{"text is the default", nil, "a < b\n"},
		{"JSON is indented, and keeps a query readable", []string{"-o", "json"}, "{\n  \"text\": \"a < b\"\n}\n"},
		{"another format is refused", []string{"-oyaml"}, `invalid argument "yaml" for "-o, --output" flag: write text or json`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var format Format
			var out strings.Builder
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			format.AddFlag(flags)
			err := flags.Parse(tt.args)
			if err == nil {
				err = format.Write(&out, greeting{"a < b"})
			}
			if err != nil {
				out.WriteString(err.Error())
			}
			if out.String() != tt.want {
				t.Errorf("got %q, want %q", out.String(), tt.want)
			}
		})
	}
}

func TestJSONEscapesWhatATerminalActsOn(t *testing.T) {
	var out strings.Builder
	sent := greeting{"\x1b\u009b\u202e\U000e0001"}
	if err := WriteJSON(&out, sent); err != nil {
		t.Fatal(err)
	}
	var got greeting
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil || got != sent || strings.ContainsAny(out.String(), sent.Text) {
		t.Errorf("%q decodes to %q, %v", out.String(), got, err)
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	for _, format := range []Format{Text, JSON} {
		if err := format.Write(writer, greeting{"hello"}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
