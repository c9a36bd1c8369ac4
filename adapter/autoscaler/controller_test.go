package autoscaler

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

func TestSync(t *testing.T) {
	for _, row := range []struct {
		name, spec string
		start      int32
		// syncs has a word for each sync, 15 s apart: what each metric asks for, or x if it fails.
		syncs string
		want  []int32
	}{
		{"without a behavior it doubles at most, or goes to 4", ``, 1, "30 30 30 30", []int32{4, 8, 16, 30}},
		{"and goes on rising to a peak that has passed", ``, 1, "16 1 1 1 1", []int32{4, 8, 16, 16, 1}},
		{"the window starts with the present size", ``, 8, "2 2 2 2 2", []int32{8, 8, 8, 8, 2}},
		{"the bounds hold", `minReplicas: 3`, 40, "99 1 1 1 1", []int32{50, 50, 50, 50, 3}},
		{"a size outside the bounds is mended even while metrics fail", `minReplicas: 3`, 1, "x x", []int32{3, 3}},
		{"a workload that somebody scaled to zero stays there", ``, 0, "5", []int32{0}},
		{"with minReplicas 0 it sleeps and wakes", `minReplicas: 0`, 1, "0 0 0 0 0 x 9", []int32{1, 1, 1, 1, 0, 0, 4}},
		{"the highest metric wins", ``, 4, "2,6 7,3", []int32{6, 7}},
		{"a failed metric lets the others raise, and not lower", ``, 4, "x,6 x,1 x,1 x,1 x,1 x,1", []int32{6, 6, 6, 6, 6, 6}},
		{"a long failure empties the window", ``, 8, "8 x x x 1", []int32{8, 8, 8, 8, 1}},
		{"a metric that keeps the size fills it, though another fails", ``, 8, "8,8 x,8 x,8 x,8 1,1", []int32{8, 8, 8, 8, 8}},
		{"an empty behavior adds 4 pods or doubles", `behavior: {}`, 1, "30 30 30 1", []int32{5, 10, 20, 20}},
		{"an up-window ignores a spike", `behavior: {scaleUp: {stabilizationWindowSeconds: 30}}`, 2, "2 6 2 6 5", []int32{2, 2, 2, 2, 5}},
		{"a policy counts from the start of its period", `behavior: {scaleUp: {policies: [{type: Pods, value: 3, periodSeconds: 45}]}}`,
			1, "2 9 9 9 9", []int32{2, 4, 4, 5, 7}},
		{"a percentage rounds up going up", `behavior: {scaleUp: {policies: [{type: Percent, value: 10, periodSeconds: 15}]}}`,
			9, "30 30 30", []int32{10, 11, 13}},
		{"and truncates going down", `behavior: {scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Percent, value: 10, periodSeconds: 30}]}}`,
			15, "1 1 1", []int32{13, 13, 11}},
		{"a percentage never wakes a workload", `minReplicas: 0, behavior: {scaleUp: {policies: [{type: Percent, value: 100, periodSeconds: 15}]}}`,
			0, "5 5", []int32{0, 0}},
		{"Min selects the smaller change", `behavior: {scaleDown: {stabilizationWindowSeconds: 0, selectPolicy: Min, policies: [
			{type: Pods, value: 3, periodSeconds: 15}, {type: Percent, value: 50, periodSeconds: 15}]}}`, 10, "1 1 1 1", []int32{7, 4, 2, 1}},
		{"Disabled allows none", `behavior: {scaleDown: {stabilizationWindowSeconds: 0, selectPolicy: Disabled}}`, 5, "1 7 1", []int32{5, 7, 7}},
		{"a fall within the period makes room for a rise", `behavior: {scaleDown: {stabilizationWindowSeconds: 0},
			scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}`, 10, "2 30", []int32{2, 11}},
	} {
		t.Run(row.name, func(t *testing.T) {
			var hpa HPA
			if err := yaml.UnmarshalStrict([]byte("{maxReplicas: 50, "+strings.ReplaceAll(row.spec, "\t", " ")+"}"), &hpa.Spec); err != nil {
				t.Fatal(err)
			}
			controller, size := NewController(&hpa, time.Minute), row.start
			var got []int32
			for i, word := range strings.Fields(row.syncs) {
				var asked []int32
				for text := range strings.SplitSeq(word, ",") {
					if replicas, err := strconv.ParseInt(text, 10, 32); err == nil {
						asked = append(asked, int32(replicas))
					}
				}
				size, _ = controller.Sync(time.Unix(int64(15*i), 0), size, asked, strings.Contains(word, "x"))
				got = append(got, size)
			}
			if !slices.Equal(got, row.want) {
				t.Errorf("got %v, want %v", got, row.want)
			}
		})
	}
}
