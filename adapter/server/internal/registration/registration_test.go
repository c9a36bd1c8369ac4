package registration

import (
	"fmt"
	"strings"
	"testing"
)

func TestFlags(t *testing.T) {
	for _, test := range []struct {
		name                 string
		options              Options
		standalone, certFile bool
		want                 string
	}{
		{"none", Options{}, true, true, "<nil>"},
		{"all", Options{"a/b", "tls", []string{"role"}}, false, false, "<nil>"},
		{"APIServices for a certificate of one's own", Options{"a/b", "", []string{"role"}}, false, true, "<nil>"},
		{"a Service without its namespace", Options{"b", "tls", nil}, false, false, "NAMESPACE/NAME"},
		{"two certificates", Options{"a/b", "tls", nil}, false, true, "keep one of them"},
		{"no cluster", Options{"a/b", "tls", nil}, true, false, "need a cluster"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := fmt.Sprint(test.options.Validate(test.standalone, test.certFile)); !strings.Contains(got, test.want) {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}
