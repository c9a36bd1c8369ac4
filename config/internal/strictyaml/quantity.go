package strictyaml

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/backends/message"
)

// quantity bounds the digits and the exponent, since a long one would take the parser minutes.
var quantity = regexp.MustCompile(`^[-+]?[\d.]{1,30}([a-zA-Z]{0,2}|[eE][-+]?\d{1,2})$`)

func setQuantity(text string, target *resource.Quantity) (err error) {
	if text = strings.TrimSpace(text); quantity.MatchString(text) {
		if *target, err = resource.ParseQuantity(text); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%q is not a quantity; write it like 30, 500m or 2Gi", message.Clip(text, 40))
}
