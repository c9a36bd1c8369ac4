package message

import "testing"

func TestNumber(t *testing.T) {
	for value, want := range map[float64]string{
		0: "0", 12.5: "12.5", 1.0 / 3: "0.333333", 1e-9: "1e-09", 1234567: "1234567", 9.2e15: "9200000000000000",
	} {
		if got := Number(value); got != want {
			t.Errorf("Number(%v) = %s, want %s", value, got, want)
		}
	}
}
