package replay

import (
	"strings"
	"testing"
)

func TestBelongsTo(t *testing.T) {
	long := strings.Repeat("a", 50)
	for _, row := range []struct {
		name, workload, pod string
		want                bool
	}{
		{"a Deployment's", "web", "web-7d9f8b6c5d-x2k4p", true},
		{"with a hash of letters", "web", "web-bcdfbcdf-x2k4p", true},
		{"a StatefulSet's", "web", "web-12", true},
		{"a ReplicaSet's", "web", "web-x2k4p", true},
		{"with a hash that was cut", long, long + "-7d9f8b6x2k4p", true},
		{"with a name that was cut", long + long, (long + long)[:58] + "x2k4p", true},
		{"a sibling Deployment's", "web", "web-api-7d9f8b6c5d-x2k4p", false},
		{"a sibling StatefulSet's", "web", "web-db-0", false},
		{"a sibling DaemonSet's", "web", "web-agent-x2k4p", false},
		{"a longer name's", "web", "webhook-0", false},
	} {
		if got := belongsTo(row.pod, row.workload); got != row.want {
			t.Errorf("%s: %v, want %v", row.name, got, row.want)
		}
	}
}
