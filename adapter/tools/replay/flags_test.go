package replay

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

var present = time.Date(2026, 3, 2, 12, 0, 7, 0, time.UTC)

// parseFlags takes flags that are separated by commas.
func parseFlags(line string) (Options, error) {
	var flags Flags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags.AddTo(set)
	if err := set.Parse(strings.Split(line, ",")); err != nil {
		return Options{}, err
	}
	return flags.Options(present)
}

var flagRows = []struct{ name, line, want string }{
	{"a duration counts from a multiple of the sync period", "--since=1d12h", "Mar 1 00:00:00 to Mar 2 12:00:00"},
	{"the end is the last whole step", "--since=2026-03-02T10:00:01+01:00,--until=1h", "Mar 2 09:00:01 to Mar 2 10:59:46"},
	{"an end in the future is now", "--since=1h,--until=2030-01-01T00:00:00Z", "to Mar 2 12:00:00"},
	{"a time as date --rfc-3339 prints it", "--since=2026-03-02 10:00:00+00:00,--until=0", "Mar 2 10:00:00 to Mar 2 12:00:00"},
	{"a time in lower case", "--since=2026-03-02t10:00:00z", "Mar 2 10:00:00 to"},
	{"a time without a zone is not guessed", "--since=2026-03-02T10:00:00", "write how long ago"},
	{"a date in digits is no number of seconds", "--since=20260301", "write how long ago"},
	{"nor is a Unix time", "--since=1h,--until=1772400000", `--until is "1772400000"`},
	{"a span of centuries", "--since=0001-01-01T00:00:00Z,--sync-period=24h", "before 1970"},
	{"a target", "--since=1h,--target= queue = 1.5k", "queue=1500"},
	{"a metric's name may hold an equals sign", "--since=1h,--target=a=b=500m", "a=b=0.5"},
	{"a target without a name", "--since=1h,--target==5", "write METRIC=VALUE"},
	{"a target of 0", "--since=1h,--target=queue=0", "write METRIC=VALUE"},
	{"an exponent that would take minutes", "--since=1h,--target=queue=1e-999999999", "write METRIC=VALUE"},
	{"a tolerance that is no number", "--since=1h,--replicas=0,--hpa-tolerance=NaN", "give a fraction"},
}

func TestFlags(t *testing.T) {
	for _, row := range flagRows {
		t.Run(row.name, func(t *testing.T) {
			options, err := parseFlags(row.line)
			got := clock(options.Span.Start.UTC()) + " to " + clock(options.Span.End.UTC())
			for _, target := range options.Targets {
				got += fmt.Sprintf(" %s=%v", target.Metric, target.Value.AsApproximateFloat64())
			}
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, row.want) {
				t.Errorf("got %q, want %q", got, row.want)
			}
		})
	}
}

// Flags that are accepted give a bounded span in the past, which the same times written out give again.
func FuzzFlags(f *testing.F) {
	for _, row := range flagRows {
		f.Add(row.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		options, err := parseFlags(line)
		if err != nil {
			return
		}
		span := options.Span
		if span.Len() < 2 || span.Len() > maxSteps+1 || span.End.After(present) || !span.Time(span.Len()-1).Equal(span.End) {
			t.Errorf("the span is %+v", span)
		}
		again, err := parseFlags(fmt.Sprintf("--since=%s,--until=%s,--sync-period=%s",
			span.Start.UTC().Format(time.RFC3339Nano), span.End.UTC().Format(time.RFC3339Nano), span.Step))
		if err != nil || !again.Span.Start.Equal(span.Start) || !again.Span.End.Equal(span.End) {
			t.Errorf("%+v is read back as %+v, %v", span, again.Span, err)
		}
		for _, target := range options.Targets {
			if target.Metric == "" || target.Value.MilliValue() <= 0 {
				t.Errorf("the target is %+v", target)
			}
		}
	})
}
