package adapter_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/verdict"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
)

func TestQuantity(t *testing.T) {
	tenth := 0.1
	for _, row := range []struct {
		name   string
		number float64
		text   string
		milli  int64
	}{
		{"zero", 0, "0", 0},
		{"negative zero", math.Copysign(0, -1), "0", 0},
		{"a whole number", 42, "42", 42_000},
		{"a fraction is kept", 0.25, "250m", 250},
		{"binary noise is not rounded up", tenth + 0.2, "300m", 300},
		{"a tiny number is not zero", 1e-300, "1n", 1},
		{"a large number keeps its fraction", 123456789012.5, "123456789012500m", 123456789012500},
		{"the largest fits the HPA", config.MaxValue, "9200T", 9.2e18},
	} {
		t.Run(row.name, func(t *testing.T) {
			if got := adapter.Quantity(row.number); got.String() != row.text || got.MilliValue() != row.milli {
				t.Errorf("got %s, %d thousandths; want %s, %d", got.String(), got.MilliValue(), row.text, row.milli)
			}
		})
	}
}

var edgeReadings = []float64{
	math.NaN(), math.Inf(1), math.Inf(-1), -1, -5e-324, 0, 5e-324, 4.9e-10, 1e-9, 0.0005, 1.0 / 3, 1<<53 + 2,
	9223372036.854776, 9223372036854.775, config.MaxValue, math.Nextafter(config.MaxValue, math.Inf(1)), math.MaxFloat64,
}

func TestNoReadingComesOutAsAnotherNumber(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, number := range edgeReadings {
		checkReading(t, number)
	}
	for range 10_000 {
		checkReading(t, math.Float64frombits(random.Uint64()))
		checkReading(t, math.Pow(10, random.Float64()*30-13))
	}
}

func FuzzReading(f *testing.F) {
	for _, number := range edgeReadings {
		f.Add(number)
	}
	f.Fuzz(checkReading)
}

// checkReading follows a number through the verdict and over the wire, to what the HPA reads.
func checkReading(t *testing.T, number float64) {
	now := time.Now()
	judged := verdict.Case{
		Definition: &config.Definition{Max: config.MaxValue, MaxAge: time.Minute},
		Reading:    &backends.Reading{AsOf: now, Series: []backends.Series{{Value: number, Time: now}}},
	}.Judge()
	values, err := judged.Values, judged.Err
	if servable := number >= 0 && number <= config.MaxValue; servable != (err == nil) {
		t.Fatalf("%v: the verdict is %v", number, err)
	} else if !servable {
		return
	}
	sent := adapter.Quantity(values[0].Number)
	received := resource.MustParse(sent.String())
	milli := received.MilliValue()
	exact, _ := new(big.Rat).SetString(received.AsDec().String())
	got, _ := exact.Float64()

	if got != number && math.Abs(got-number) > 1e-9 {
		t.Errorf("%v is sent as %s", number, sent.String())
	}
	if (milli == 0) != (number == 0) || math.Abs(float64(milli)/1000-number) > 0.001+number*1e-15 {
		t.Errorf("%v is read as %d thousandths", number, milli)
	}
}
