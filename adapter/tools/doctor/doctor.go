// Package doctor says why an HPA is not scaling, whichever adapter is installed. It only reads.
//
// For each HPA it first gathers facts from the cluster, then draws findings from the facts alone.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
	"github.com/plumbline/plumbline/backends/message"
)

const (
	// DefaultWait spans two of the controller's syncs at its default period of 15 s.
	DefaultWait = 35 * time.Second
	// rechecks is how often an HPA with a provisional finding is examined again.
	rechecks = 10
)

// Options chooses the HPAs to examine.
type Options struct {
	// Namespace is empty for all namespaces, and Name for all HPAs.
	Namespace, Name string
	// Wait is how long a status must disagree with the live answers to be reported. At 0, such a
	// disagreement is never reported.
	Wait time.Duration
	// Waiting, if not nil, is told the number of HPAs before they are watched.
	Waiting func(hpas int)
}

// Run examines the HPAs. It fails only if it cannot find them: any other trouble is a finding.
func Run(ctx context.Context, client *hpaclient.Client, options Options) (*Report, error) {
	r := &Report{APIs: client.APIs, Findings: []finding{}, namespace: options.Namespace}
	if err := client.APIServicesErr; err != nil {
		r.Findings = append(r.Findings, couldNotCheck("who serves the metrics APIs, or why one is unavailable", err))
	}
	for _, api := range client.APIs {
		if f, found := checkCA(api); found {
			r.Findings = append(r.Findings, f)
		}
	}
	all, err := client.HPAs(ctx, options.Namespace)
	chosen := all
	if options.Name != "" {
		if err != nil {
			r.Findings = append(r.Findings, couldNotCheck("whether another HPA has the same target", err))
		}
		chosen, err = named(ctx, client, options, all)
	}
	if err != nil {
		return nil, err
	}

	owners := map[targetKey][]string{}
	for i := range all {
		key := keyOf(&all[i])
		owners[key] = append(owners[key], all[i].Name)
	}
	examine := func(hpa *autoscaler.HPA) diagnosis {
		facts := gather(ctx, client, hpa)
		facts.sameTarget = slices.DeleteFunc(slices.Clone(owners[keyOf(hpa)]), func(name string) bool { return name == hpa.Name })
		return diagnose(facts)
	}
	r.HPAs = make([]diagnosis, len(chosen))
	hpaclient.Each(len(chosen), func(i int) { r.HPAs[i] = examine(&chosen[i]) })

	watch(ctx, r.HPAs, options, func(d diagnosis) (diagnosis, error) {
		hpa, err := client.HPA(ctx, d.Namespace, d.Name)
		if err != nil {
			return d, err
		}
		return examine(hpa), nil
	})
	r.Causes = sharedCauses(r.HPAs)
	return r, ctx.Err()
}

func named(ctx context.Context, client *hpaclient.Client, options Options, all []autoscaler.HPA) ([]autoscaler.HPA, error) {
	hpa, err := client.HPA(ctx, options.Namespace, options.Name)
	if err == nil {
		return []autoscaler.HPA{*hpa}, nil
	}
	if !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading the HPA: %w", err)
	}
	var names []string
	for _, other := range all {
		names = append(names, other.Name)
	}
	hint := "name its namespace with -n, or see all HPAs with -A"
	if near := message.Nearest(options.Name, names, 1); len(near) > 0 {
		hint = fmt.Sprintf("did you mean %q?", near[0])
	}
	return nil, fmt.Errorf("namespace %q has no HPA %q; %s", options.Namespace, options.Name, hint)
}

// targetKey is the same for all references that the controller resolves to one workload.
type targetKey struct{ namespace, group, kind, name string }

func keyOf(hpa *autoscaler.HPA) targetKey {
	ref := hpa.Spec.ScaleTargetRef
	return targetKey{hpa.Namespace, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, strings.ToLower(ref.Kind), ref.Name}
}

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
