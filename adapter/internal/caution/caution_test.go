package caution

import "testing"

func TestParseReversesString(t *testing.T) {
	for _, kind := range kinds {
		for _, c := range []Caution{{kind, "pod web-1: no series", "scrape it; or wait. It is new"}, {Kind: kind, Seen: "it says both"}} {
			if parsed, ok := Parse(c.String()); !ok || parsed != c {
				t.Errorf("%q is read back as %+v", c, parsed)
			}
		}
	}
	if parsed, ok := Parse("Deprecated: use v2"); ok {
		t.Errorf("another server's warning is read as %+v", parsed)
	}
}
