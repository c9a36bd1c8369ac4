package budget

import (
	"slices"
	"testing"
)

func TestWhatAnAccountGets(t *testing.T) {
	// The share is 1, the limit 16, and 32 can be had beyond the shares.
	const total = 64
	tests := []struct {
		name string
		// before is what the account held, and others what others then took.
		before        int
		others, takes []int
		want          int
	}{
		{"all that fits", 0, []int{16}, []int{8, 8}, 16},
		{"no more than a quarter", 0, nil, []int{8, 8, 1}, 16},
		{"nothing after a refusal", 0, nil, []int{8, 9, 1}, 8},
		{"its share, whatever large accounts hold", 0, []int{16, 16, 3}, []int{1, 1}, 1},
		{"nothing once the total is reached", 0, slices.Repeat([]int{1}, total), []int{1}, 0},
		{"what it had, whatever others want", 10, slices.Repeat([]int{2}, total), []int{5, 5, 5}, 10},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			b := New(total)
			take := func(a *Account, sizes ...int) {
				a.Recount(func() {
					for _, size := range sizes {
						a.Take(size)
					}
				})
			}
			account := b.Open()
			take(account, test.before)
			for _, size := range test.others {
				take(b.Open(), size)
			}
			if take(account, test.takes...); account.held != test.want || b.held > total || account.HasRoomAgain() {
				t.Errorf("it holds %d of %d, want %d", account.held, b.held, test.want)
			}
		})
	}
}
