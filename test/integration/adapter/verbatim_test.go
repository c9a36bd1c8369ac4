package adapter_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/plumbline/plumbline/adapter/debug"
	"github.com/plumbline/plumbline/adapter/tools/check"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/test/rig"
)

func TestAnUnknownAgeIsShownAsUnknown(t *testing.T) {
	for _, row := range []struct {
		name, guard string
		unknown     bool
	}{{"without a guard", "", true}, {"with one", ", validIf: level", false}} {
		t.Run(row.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, scrape := watchedShop(t, nil)
				r.Define("\n  - {name: level, prometheus: {query: 'sum( level )', verbatim: true" + row.guard + "}}")
				r.Prometheus.SetGauge("level", 9)
				rig.WantValue(t, r.External("level", ""), 9)
				if got := r.Prometheus.LastQuery(); got != "sum( level )" {
					t.Errorf("the server was sent %s", got)
				}

				var checked bytes.Buffer
				check.Run(t.Context(), r.Engine, check.Options{Live: true}).Print(report.New(&checked))
				item := decode[debug.Report](t, body(r, "/debug/queries")).Items[0]
				for where, unknown := range map[string]bool{
					"ageUnknown":  item.AgeUnknown,
					"ageSeconds":  item.AgeSeconds == nil,
					"sampleTime":  item.SampleTime.IsZero(),
					"a warning":   strings.Contains(strings.Join(item.Warnings, " "), "add a validIf"),
					"the page":    strings.Contains(body(r, "/"), ">unknown<"),
					"check":       strings.Contains(strings.Join(strings.Fields(checked.String()), " "), " 9 unknown "),
					"own metrics": !strings.Contains(scrape(), "plumbline_metric_sample_age_seconds{"),
				} {
					if unknown != row.unknown {
						t.Errorf("by %s, the age is unknown: %t", where, unknown)
					}
				}
			})
		})
	}
}
