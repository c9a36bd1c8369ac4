package adapter

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Quantity writes a number that the verdict has passed.
//
// It keeps nine decimals, which is all that a Quantity holds. It rounds to the nearest, since the
// HPA rounds up to thousandths and would make 301m of 0.1 + 0.2. Only zero comes out as zero.
func Quantity(number float64) resource.Quantity {
	const decimals = 9
	if number == 0 {
		return *resource.NewQuantity(0, resource.DecimalSI)
	}
	text := strconv.FormatFloat(number, 'f', -1, 64)
	if _, fraction, _ := strings.Cut(text, "."); len(fraction) > decimals {
		text = strconv.FormatFloat(number, 'f', decimals, 64)
	}
	parsed := resource.MustParse(text)
	if parsed.IsZero() {
		return *resource.NewScaledQuantity(1, resource.Nano)
	}
	// A parsed Quantity may remember its text, which is not the canonical form.
	return *resource.NewDecimalQuantity(*parsed.AsDec(), resource.DecimalSI)
}
