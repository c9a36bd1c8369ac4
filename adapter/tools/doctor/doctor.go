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

// DefaultWait spans two of the controller's syncs at its default period of 15 s.
const DefaultWait = 35 * time.Second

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
