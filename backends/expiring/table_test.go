package expiring

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestValuesExpireAndMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dropped []int
		table := NewTable(1, func(v int) { dropped = append(dropped, v) })
		if !table.Set("a", Share{}, time.Second, 1) || !table.Set("a", Share{}, time.Second, 2) {
			t.Fatal("a full table refuses to replace a value")
		}
		if table.Set("b", Share{}, time.Second, 3) {
			t.Error("a full table takes another key")
		}
		time.Sleep(sweepEvery)
		if _, found := table.Get("a"); found {
			t.Error("an expired value is returned")
		}
		if !table.Set("b", Share{}, time.Second, 3) || !slices.Equal(dropped, []int{1, 2}) {
			t.Errorf("an expired value keeps its room; dropped %v", dropped)
		}
	})
}

func TestALifeThatHasRunOutKeepsNothing(t *testing.T) {
	table := NewTable[int](10, nil)
	for _, life := range []time.Duration{0, -time.Second} {
		table.Set("a", Share{}, time.Hour, 1)
		table.Set("a", Share{}, life, 2)
		if value, found := table.Get("a"); found {
			t.Errorf("with a life of %v, the table keeps %d", life, value)
		}
	}
}

func TestAShareLeavesRoomForOthers(t *testing.T) {
	table, shop := NewTable[int](10, nil), Share{Owner: "shop", Limit: 1}
	table.Set("a", shop, time.Hour, 1)
	if table.Set("b", shop, time.Hour, 2) || !table.Set("c", Share{Owner: "bank", Limit: 1}, time.Hour, 3) {
		t.Errorf("the table holds %v; want one value of each owner", table.Values())
	}
	if table.Delete("a"); !table.Set("b", shop, time.Hour, 2) {
		t.Error("a deleted value keeps its place in the share")
	}
}
