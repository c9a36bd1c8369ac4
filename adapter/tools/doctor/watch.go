package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

// rechecks is how often an HPA with a provisional finding is examined again.
const rechecks = 10

// watch tells a stuck status from one that is merely a sync behind a moving metric. It examines
// the HPAs with provisional findings again and again, and keeps such a finding only if it is there
// every time. It returns as soon as none is left.
func watch(ctx context.Context, diagnoses []diagnosis, options Options, again func(diagnosis) (diagnosis, error)) {
	if options.Wait <= 0 {
		for i := range diagnoses {
			diagnoses[i].keepRepeated(nil)
		}
		return
	}
	for recheck := range rechecks {
		var pending []*diagnosis
		for i := range diagnoses {
			if slices.ContainsFunc(diagnoses[i].Findings, func(f finding) bool { return f.evidence != "" }) {
				pending = append(pending, &diagnoses[i])
			}
		}
		if len(pending) == 0 {
			return
		}
		if recheck == 0 && options.Waiting != nil {
			options.Waiting(len(pending))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(options.Wait / rechecks):
		}
		hpaclient.Each(len(pending), func(i int) {
			before := *pending[i]
			now, err := again(before)
			if err != nil {
				pending[i].keepRepeated(nil)
				pending[i].Findings = append(pending[i].Findings, couldNotCheck("whether the HPA's status catches up", err))
				return
			}
			now.keepRepeated(before.Findings)
			*pending[i] = now
		})
	}
}

// keepRepeated drops the provisional findings that are not among the earlier findings.
func (d *diagnosis) keepRepeated(earlier []finding) {
	d.Findings = slices.DeleteFunc(d.Findings, func(f finding) bool {
		return f.evidence != "" && !slices.ContainsFunc(earlier, func(e finding) bool {
			return e.Code == f.Code && e.Metric == f.Metric && e.evidence == f.evidence
		})
	})
}
