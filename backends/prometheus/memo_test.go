package prometheus

import (
	"strconv"
	"testing"
	"time"
)

func TestMemoIsBounded(t *testing.T) {
	var m memo[int]
	for i := range maxMemos + 100 {
		m.put(strconv.Itoa(i), i, time.Hour)
	}
	if _, _, current := m.get(strconv.Itoa(maxMemos + 99)); !current || len(m.entries) != maxMemos {
		t.Errorf("it has %d entries, want %d with the newest among them", len(m.entries), maxMemos)
	}
}
