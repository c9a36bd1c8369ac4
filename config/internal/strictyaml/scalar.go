package strictyaml

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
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

// setScalar goes by the field's type and never by YAML's guess, so quotes make no difference.
func setScalar(text string, v reflect.Value) error {
	if v.Kind() == reflect.String {
		v.SetString(text)
		return nil
	}
	text = strings.TrimSpace(text)
	shown := message.Clip(text, 40)
	if v.Kind() == reflect.Bool {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			v.SetBool(true)
		case "false", "no", "off":
			v.SetBool(false)
		default:
			return fmt.Errorf("%q is neither true nor false", shown)
		}
		return nil
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	switch {
	case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
		return fmt.Errorf("%q is not a number; write it like 1500 or 0.25", shown)
	case v.CanFloat():
		v.SetFloat(number)
	case number != math.Trunc(number):
		return fmt.Errorf("%s is not a whole number", shown)
	case math.Abs(number) > 1<<53 || !v.CanInt() || v.OverflowInt(int64(number)):
		return fmt.Errorf("%s is too large", shown)
	default:
		v.SetInt(int64(number))
	}
	return nil
}
