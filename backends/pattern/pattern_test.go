package pattern

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func parse(t *testing.T, text string) Pattern {
	t.Helper()
	p, ok := Parse(text)
	if !ok {
		t.Fatalf("%q is refused", text)
	}
	return p
}

func TestParseRefusesOtherPlaceholders(t *testing.T) {
	for _, text := range []string{"", "<<name>>-*", "<<queue>>", "<<namespace>-*"} {
		if p, ok := Parse(text); ok || p.Matches("shop", "shop-a") {
			t.Errorf("%q is taken", text)
		}
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, value string
		want           bool
	}{
		{"<<namespace>>", "shop", true},
		{"<<namespace>>", "shop-a", false},
		{"<< namespace >>-*", "shop-", true},
		{"<<namespace>>-*", "shop-eu-a", true},
		{"<<namespace>>-*", "Shop-a", false},
		{"<<namespace>>-*", "a-shop-a", false},
		{"app/<<namespace>>-*", "app/shop-web/50dc", true},
		{"*/<<namespace>>/*", "app/shop/1", true},
		{"a*a", "a", false},
		{"shop.*", "shops", false},
		{"*", "", false},
	} {
		if got := parse(t, c.pattern).Matches("shop", c.value); got != c.want {
			t.Errorf("%q against %q: %t", c.value, c.pattern, got)
		}
	}
}

func TestAmbiguous(t *testing.T) {
	for text, want := range map[string]bool{
		"<<namespace>>-*": true, "<<namespace>>*": true, "*-<<namespace>>": true, "*/<<namespace>>/*": true, "app/<<namespace>>-*/*": true,
		"<<namespace>>": false, "q-<<namespace>>-in": false, "prod-*": false,
		"<<namespace>>_*": false, "app/<<namespace>>-web/*": false, "*.<<namespace>>": false,
	} {
		if got := parse(t, text).Ambiguous(); got != want {
			t.Errorf("%q: %t", text, got)
		}
	}
}

func TestOwner(t *testing.T) {
	existing := []string{"bank", "shop", "shop-eu", "shop-eu-west", "eu-shop"}
	for _, c := range []struct{ name, pattern, namespace, value, want string }{
		{"a value that only it matches stays", "<<namespace>>-*", "shop", "shop-orders", ""},
		{"a longer namespace takes it", "<<namespace>>-*", "shop", "shop-eu-orders", "shop-eu"},
		{"the longest does", "<<namespace>>-*", "shop", "shop-eu-west-orders", "shop-eu-west"},
		{"a shorter one does not", "<<namespace>>-*", "shop-eu", "shop-eu-orders", ""},
		{"nor one that does not exist", "<<namespace>>-*", "shop", "shop-us-orders", ""},
		{"nor one that is only a part of a word", "<<namespace>>-*", "shop", "shop-europe-orders", ""},
		{"the name may end the value", "*-<<namespace>>", "shop", "orders-eu-shop", "eu-shop"},
		{"two of one length both lose it", "*-<<namespace>>-*", "shop", "a-shop-bank-b", "bank"},
		{"a pattern without the name is shared", "shop-*", "shop", "shop-eu-orders", ""},
	} {
		if got := parse(t, c.pattern).Owner(c.namespace, c.value, existing); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// Ambiguous and Competitors let a caller skip namespaces, so they must never skip an owner.
func TestShortcutsMissNoOwner(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(most int, pieces ...string) string {
		var text strings.Builder
		for range 1 + random.IntN(most) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	existing, taken := []string{"a", "b", "aa", "ab", "ba", "a-a", "a-b", "b-a"}, 0
	for range 50_000 {
		p, value := parse(t, join(5, placeholder, placeholder, "*", "*", "-", "_", "a")), join(6, "a", "b", "-", "_")
		for _, namespace := range existing {
			if owner := p.Owner(namespace, value, existing); owner != "" && p.Matches(namespace, value) {
				if taken++; !p.Ambiguous() || !slices.Contains(p.Competitors(namespace, existing), owner) {
					t.Fatalf("under %q, %s takes %q from %s unseen", p.For(placeholder), owner, value, namespace)
				}
			}
		}
	}
	if taken < 1000 {
		t.Errorf("only %d values were taken, so little was tested", taken)
	}
}
