// Package budget divides memory among teams, so that together they cannot exhaust the adapter.
//
// What an account holds is never taken from it: a limit only refuses growth. Each account can have an
// ordinary share, and all that they hold beyond their shares must fit in half of the total. So a few
// large accounts cannot keep the others from growing.
package budget

import "sync"

// Budget is safe for concurrent use.
type Budget struct {
	total int

	mu sync.Mutex
	// held is the sum over all accounts, and beyondShares the sum of what each holds beyond its share.
	held, beyondShares int
}

// New returns a budget of total bytes. An account's share is a 64th of that, and its limit a quarter.
func New(total int) *Budget { return &Budget{total: total} }

// Resize changes what one account holds, unless that would pass a limit. Shrinking always succeeds.
func (b *Budget) Resize(from, to int) bool { return b.resize(from, to, false) }

// resize only answers if dryRun is true.
func (b *Budget) resize(from, to int, dryRun bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	share := b.total / 64
	held, beyondShares := b.held+to-from, b.beyondShares+max(to, share)-max(from, share)
	fits := held <= b.total && beyondShares <= b.total/2 && to <= b.total/4
	if fits && !dryRun {
		b.held, b.beyondShares = held, beyondShares
	}
	return fits
}

// Account is the memory of one source's metrics in one namespace. It is for one goroutine at a time.
type Account struct {
	budget *Budget
	// held is at least used, and equal to it outside of Recount.
	held, used int
	// wanted is the sum of all that Take was asked for, and needed that sum at the first refusal, or 0.
	wanted, needed int
}

// Open returns an account that holds nothing.
func (b *Budget) Open() *Account { return &Account{budget: b} }

// Recount calls count, which must Take all that is to be kept. The account keeps what it had until
// count returns, and then gives back the rest.
func (a *Account) Recount(count func()) {
	a.used, a.wanted, a.needed = 0, 0, 0
	count()
	a.budget.Resize(a.held, a.used)
	a.held = a.used
}

// Take reports whether there is room for more bytes, and counts them if so. After one refusal it refuses
// all, so that what is let in later never pushes out something that was in before.
func (a *Account) Take(bytes int) bool {
	a.wanted += bytes
	if !a.Refused() && a.wanted > a.held && !a.budget.Resize(a.held, a.wanted) {
		a.needed = a.wanted
	}
	if !a.Refused() {
		a.used, a.held = a.wanted, max(a.held, a.wanted)
	}
	return !a.Refused()
}

// Wanted is what the account would hold if nothing had been refused.
func (a *Account) Wanted() int { return a.wanted }

// Refused reports whether the last Recount had to leave something out.
func (a *Account) Refused() bool { return a.needed > 0 }

// HasRoomAgain reports whether something that the last Recount left out would fit now.
func (a *Account) HasRoomAgain() bool { return a.Refused() && a.budget.resize(a.held, a.needed, true) }
