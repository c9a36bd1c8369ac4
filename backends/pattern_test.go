package backends

import "testing"

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, value string
		want           bool
	}{
		{"shop", "shop", true},
		{"shop", "shop-a", false},
		{"shop-*", "shop-", true},
		{"shop-*", "shop-eu-a", true},
		{"shop-*", "Shop-a", false},
		{"shop-*", "a-shop-a", false},
		{"app/shop-*", "app/shop-web/50dc", true},
		{"*/shop/*", "app/shop/1", true},
		{"a*a", "a", false},
		{"shop.*", "shops", false},
		{"*", "", false},
		{"", "", false},
	} {
		if got := Matches(c.pattern, c.value); got != c.want {
			t.Errorf("%q against %q: %t", c.value, c.pattern, got)
		}
	}
}
