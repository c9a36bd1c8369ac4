package replay_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter/autoscaler"
	"github.com/plumbline/plumbline/adapter/tools/replay"
	"github.com/plumbline/plumbline/adapter/tools/report"
	"github.com/plumbline/plumbline/config/manifest"
)

// Whatever file is accepted replays within its HPA's bounds, and its text stays text in every report.
func FuzzHPAFile(f *testing.F) {
	load := "metrics: [" + external("load", "10") + "]"
	for _, seed := range []string{
		onLoad,
		onLoad + onLoad,
		strings.ReplaceAll(onLoad, "name: web", `name: "<script>\e[2J"`),
		hpa("minReplicas: 0, maxReplicas: 2147483647, metrics: [" + external("load", "1m") + "]"),
		hpa("maxReplicas: 9, " + load + ", behavior: {scaleUp: {tolerance: 0.5, selectPolicy: Min, policies: [{type: Percent, value: 50, periodSeconds: 60}]}, scaleDown: {stabilizationWindowSeconds: 0}}"),
		hpa("maxReplicas: 9, metrics: [{type: External, external: {metric: {name: load, selector: {matchLabels: {a: b}}}, target: {type: Value, value: 9e15}}}]"),
		hpa("maxReplicas: 9, metrics: [{type: Pods, pods: {metric: {name: load}, target: {type: AverageValue, averageValue: 1}}}]"),
		hpa("maxReplicas: 9, metrics: [{type: Object, object: {describedObject: {kind: Service, name: web}, metric: {name: load}, target: {type: Value, value: 1}}}]"),
		strings.Replace(hpa("maxReplicas: 9, metrics: [{type: External, external: {metricName: load, targetValue: 3}}]"), "/v2", "/v2beta1", 1),
	} {
		f.Add(seed)
	}
	h := newHistory(f, 3*time.Minute, "  - {name: load, prometheus: {query: sum(work)}}")
	h.gauge("work", levels(40, 1, 900, 2, 0))
	f.Fuzz(func(t *testing.T, file string) {
		hpas, err := manifest.HPAs("hpa.yaml", []byte(file))
		if err != nil || len(hpas) == 0 {
			return
		}
		replayed, err := replay.Run(t.Context(), h.Engine, hpas, h.options)
		if err != nil {
			t.Fatal(err)
		}
		var text, page, data bytes.Buffer
		var got struct{ HPAs []result }
		for _, err := range []error{report.Text.Write(&text, replayed), replayed.WriteHTML(&page), replayed.WriteJSON(&data), json.Unmarshal(data.Bytes(), &got)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if strings.Contains(text.String()+data.String(), "\x1b") || strings.Contains(page.String(), "<script") {
			t.Errorf("the file's text is not escaped in\n%s\n%s", &text, &page)
		}
		for i, hpa := range hpas {
			for _, s := range got.HPAs[i].Steps {
				if s.Replicas < int(autoscaler.MinReplicas(hpa)) || s.Replicas > int(hpa.Spec.MaxReplicas) {
					t.Fatalf("%d replicas at %v", s.Replicas, s.Time)
				}
			}
		}
	})
}
