package cache_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter/internal/cache"
)

// control polls as the HPA controller does: five workers on one queue, each metric again a period
// after its answer. Each poll takes a worker at least a turn. It returns the polls made after the
// warm-up, and how many fetches they cost.
func (b bench) control(metrics int, turn, warmUp, measure time.Duration) (polls []poll, fetches int) {
	ctx, stop := context.WithTimeout(b.t.Context(), warmUp+measure)
	defer stop()
	queue, warm := make(chan query, metrics), time.Now().Add(warmUp)
	for i := range metrics {
		queue <- query(fmt.Sprint(i))
	}
	var workers sync.WaitGroup
	for range 5 {
		workers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case q := <-queue:
					if got := b.poll(q); time.Now().After(warm) {
						b.set(func() { polls = append(polls, got) })
					} else if got.Err != nil {
						b.t.Errorf("while warming up: %v", got.Err)
					}
					time.Sleep(turn)
					time.AfterFunc(period, func() { queue <- q })
				}
			}
		})
	}
	time.Sleep(warmUp)
	before := b.fetches()
	workers.Wait()
	return polls, b.fetches() - before
}

func TestAControllerThatFellBehindCatchesUp(t *testing.T) {
	const rounds = 4
	for _, row := range []struct {
		name    string
		metrics int
		latency time.Duration
		team    bool
	}{
		{"3,000 metrics at 50 ms", 3000, 50 * time.Millisecond, false},
		{"3,000 metrics at 500 ms", 3000, 500 * time.Millisecond, false},
		{"3,000 metrics whose first round takes seven minutes", 3000, 700 * time.Millisecond, false},
		{"a team's 150 at 500 ms, through its narrow share", 150, 500 * time.Millisecond, true},
	} {
		t.Run(row.name, func(t *testing.T) {
			run(t, 5*time.Second, func(t *testing.T, b bench) {
				if b.set(func() { b.latency = row.latency }); row.team {
					b = b.asTeam("shop")
				}
				firstRound := time.Duration(row.metrics) * row.latency / 5
				polls, fetches := b.control(row.metrics, time.Millisecond, firstRound+4*period, rounds*period)
				hits := 0
				for _, got := range polls {
					if got.outcome == cache.Hit && got.Err == nil {
						hits++
					}
				}
				if want := rounds * row.metrics; hits < want*99/100 || fetches > want*101/100 {
					t.Errorf("%d hits in %d polls for %d fetches, want %d of each", hits, len(polls), fetches, want)
				}
			})
		})
	}
}

func TestAControllerThatStaysBehindCostsFewFetches(t *testing.T) {
	for _, round := range []time.Duration{40 * time.Second, 100 * time.Second, 4 * time.Minute} {
		t.Run("with a round of "+round.String(), func(t *testing.T) {
			run(t, 5*time.Second, func(t *testing.T, b bench) {
				const metrics = 1000
				polls, fetches := b.control(metrics, 5*round/metrics, 2*round, 2*round)
				// At worst there is one for when the poll was due, one read ahead, and the poll's own.
				if perPoll := float64(fetches) / float64(len(polls)); perPoll > 3.05 {
					t.Errorf("%.1f fetches a poll", perPoll)
				}
			})
		})
	}
}

func TestTheFetchesForABurstOfPollsAreSpread(t *testing.T) {
	run(t, 5*time.Second, func(t *testing.T, b bench) {
		const metrics = 3000
		var polls sync.WaitGroup
		for i := range metrics {
			polls.Go(func() {
				for round := range 5 {
					got := b.poll(query(fmt.Sprint(i)))
					if age := time.Since(got.FetchedAt); round >= 3 && (got.outcome != cache.Hit || age > 3*time.Second) {
						t.Errorf("poll %d of metric %d is a %s, %v old", round, i, got.outcome, age)
					}
					if round == 2 {
						b.set(func() { b.peak = 0 })
					}
					time.Sleep(period)
				}
			})
		}
		polls.Wait()
		b.set(func() {
			if b.peak > 150 {
				t.Errorf("%d fetches ran at once", b.peak)
			}
		})
	})
}
