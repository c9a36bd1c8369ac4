package message

import (
	"slices"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"queue_messages", "queue_messages_ready", "up", "ContainerInsights", "node_load1"}
	for word, want := range map[string][]string{
		"queue_mesages":            {"queue_messages"},
		"queue_messages":           {"queue_messages_ready"},
		"containerinsights":        {"ContainerInsights"},
		"Custom/ContainerInsights": {"ContainerInsights"},
		"db":                       nil,
		"http_requests_total":      nil,
	} {
		if got := Nearest(word, names, 2); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
