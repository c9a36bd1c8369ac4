package main

import "testing"

func TestOnlyASmallHeapMayDouble(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, 4 << 20: 100, 12 << 20: 50, 300 << 20: 35} {
		if got := gcPercent(live); got != want {
			t.Errorf("a live heap of %d bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}
