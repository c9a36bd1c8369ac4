package replay

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

// maxSteps is a little more than a year at the default sync period.
const maxSteps = 2_200_000

// longExponent matches a quantity that would take the parser minutes.
var longExponent = regexp.MustCompile(`[eE][-+]?\d\d\d`)

// Flags are the Options as a user types them.
type Flags struct {
	set                       *pflag.FlagSet
	since, until              string
	targets                   []string
	replicas                  int32
	syncPeriod, stabilization time.Duration
	tolerance                 float64
}

// AddTo adds the flags to a set.
func (f *Flags) AddTo(flags *pflag.FlagSet) {
	f.set = flags
	flags.StringVar(&f.since, "since", "", "Start of the replay: how long ago, such as 7d, or an RFC 3339 time.")
	flags.StringVar(&f.until, "until", "", "Its end, in the same form. Now unless set.")
	flags.StringArrayVar(&f.targets, "target", nil, "Another target to try, as METRIC=VALUE. May be repeated.")
	flags.Int32Var(&f.replicas, "replicas", 0, "Size at the start. What the first value asks for unless set.")
	flags.DurationVar(&f.syncPeriod, "sync-period", autoscaler.DefaultSyncPeriod, "The controller's --horizontal-pod-autoscaler-sync-period.")
	flags.DurationVar(&f.stabilization, "downscale-stabilization", autoscaler.DefaultDownscaleStabilization,
		"The controller's --horizontal-pod-autoscaler-downscale-stabilization.")
	flags.Float64Var(&f.tolerance, "hpa-tolerance", autoscaler.DefaultTolerance, "The controller's --horizontal-pod-autoscaler-tolerance.")
}

// Options checks the flags. The caller adds Announce and Progress.
func (f *Flags) Options(now time.Time) (Options, error) {
	options := Options{DownscaleStabilization: f.stabilization, Tolerance: f.tolerance}
	switch {
	case f.syncPeriod < time.Millisecond || f.syncPeriod > 24*time.Hour || f.syncPeriod%time.Millisecond != 0:
		return options, fmt.Errorf("--sync-period is %s; give a duration such as 15s", f.syncPeriod)
	case f.stabilization < 0:
		return options, fmt.Errorf("--downscale-stabilization is %s; give a duration such as 5m, or 0s", f.stabilization)
	case !(f.tolerance >= 0 && f.tolerance < 1):
		return options, fmt.Errorf("--hpa-tolerance is %v; give a fraction such as 0.1", f.tolerance)
	case f.replicas < 0:
		return options, fmt.Errorf("--replicas is %d; give the workload's size at the start", f.replicas)
	case f.set.Changed("replicas"):
		options.Replicas = &f.replicas
	}
	for _, text := range f.targets {
		target, ok := parseTarget(text)
		if !ok {
			return options, fmt.Errorf("--target is %q; write METRIC=VALUE with a value above zero, such as queue-depth=50", text)
		}
		options.Targets = append(options.Targets, target)
	}
	var err error
	options.Span, err = f.span(now)
	return options, err
}

// parseTarget cuts at the last equals sign, since a metric's name may have one and a quantity may not.
func parseTarget(text string) (_ Target, ok bool) {
	i := strings.LastIndex(text, "=")
	name, value := strings.TrimSpace(text[:max(i, 0)]), strings.TrimSpace(text[i+1:])
	if name == "" || longExponent.MatchString(value) {
		return Target{}, false
	}
	quantity, err := resource.ParseQuantity(value)
	return Target{name, quantity}, err == nil && quantity.Sign() > 0 && quantity.AsApproximateFloat64() <= config.MaxValue
}

// span counts durations back from a multiple of the sync period, because some servers move the steps of
// a range query to such multiples.
func (f *Flags) span(now time.Time) (backends.Span, error) {
	if f.since == "" {
		return backends.Span{}, errors.New("--since is required; say how far back to go, such as --since 24h")
	}
	latest := time.UnixMilli(now.UnixMilli() - now.UnixMilli()%f.syncPeriod.Milliseconds())
	start, startErr := pastTime("--since", f.since, latest)
	end, endErr := pastTime("--until", cmp.Or(f.until, "0s"), latest)
	if end.After(now) {
		end = now
	}
	span := backends.Span{Start: start, End: end.In(start.Location()), Step: f.syncPeriod}
	switch err := cmp.Or(startErr, endErr); {
	case err != nil:
		return span, err
	case end.Sub(start) < span.Step:
		return span, fmt.Errorf("--since (%s) must be at least one sync period before --until (%s)", start.Format(time.RFC3339), span.End.Format(time.RFC3339))
	case end.Sub(start)/span.Step > maxSteps:
		return span, fmt.Errorf("that is more than %d syncs; replay a shorter span, or raise --sync-period", maxSteps)
	case start.Unix() < 0:
		return span, fmt.Errorf("--since (%s) is before 1970; replay a shorter span", start.Format(time.RFC3339))
	}
	span.End = span.Time(span.Len() - 1)
	return span, nil
}

// pastTime refuses a bare number other than 0: it may be seconds, days, a date or a Unix time.
func pastTime(flag, text string, now time.Time) (time.Time, error) {
	// RFC 3339 also allows lower case, and a space in place of the T.
	if at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(strings.TrimSpace(text), " ", "T", 1))); err == nil {
		return at.Truncate(time.Millisecond), nil
	}
	var ago backends.Duration
	if number, _ := strconv.ParseFloat(strings.TrimSpace(text), 64); number != 0 || ago.UnmarshalText([]byte(text)) != nil {
		return now, fmt.Errorf("%s is %q; write how long ago, such as 7d or 90m, or a time such as 2026-03-01T22:00:00Z", flag, text)
	}
	return now.Add(-time.Duration(ago)).Truncate(time.Millisecond), nil
}
