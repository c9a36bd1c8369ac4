package cloudwatch_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

// fleet is many queues behind one metric, polled as the HPA controller does.
type fleet struct {
	world
	size int
	// want is the value of a queue.
	want func(i int) float64
}

const anyQueueKeys = `namespace: AWS/SQS, metricName: ApproximateNumberOfMessagesVisible, dimensions: {QueueName: "<<queue>>"}, stat: Maximum, unit: Count`

func queue(i int) cwsim.Metric { return with(visible, "QueueName", fmt.Sprint("q", i)) }

// round polls each queue once, with five workers, and takes one sync period.
func (f fleet) round() {
	const workers = 5
	next := time.Now().Add(rig.Period)
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for i := worker; i < f.size && !f.t.Failed(); i += workers {
				rig.WantValue(f.t, f.External("m", fmt.Sprint("queue=q", i)), f.want(i))
			}
		})
	}
	wg.Wait()
	time.Sleep(time.Until(next))
}

// minute polls for a minute, and returns what that cost.
func (f fleet) minute(also func()) (calls, billed int) {
	f.ResetCounts()
	for range time.Minute / rig.Period {
		also()
		f.round()
	}
	return f.Calls(), f.Billed()
}

func TestThousandMetricsShareCalls(t *testing.T) {
	run(t, func(w world) {
		f := fleet{w, 998, func(i int) float64 { return float64(i) }}
		for i := range f.size {
			w.steady(queue(i), f.want(i))
		}
		w.steady(inFlight, 7)
		w.steady(memory, 61)
		w.Define(entry("m", block(anyQueueKeys)) + entry("first", block(inFlightKeys)) + entry("second", block(memoryKeys)))
		askOthers := func() { w.External("first", ""); w.External("second", "") }
		f.minute(askOthers)
		for _, step := range []struct {
			name   string
			faults cwsim.Faults
			calls  int
		}{
			{"all are healthy", cwsim.Faults{}, 2},
			{"one turns malformed", cwsim.Faults{Malformed: texts(inFlight.Name)}, 4},
			{"another does, and CloudWatch does not say which", cwsim.Faults{Malformed: texts(inFlight.Name, memory.Name), Vague: true}, 20},
			{"both are kept apart", cwsim.Faults{Malformed: texts(inFlight.Name, memory.Name)}, 2},
		} {
			w.SetFaults(step.faults)
			calls, billed := f.minute(askOthers)
			if want := 1000 - len(step.faults.Malformed); calls > step.calls || billed != want {
				w.t.Errorf("%s: %d calls and %d billed reads in a minute, want at most %d and %d", step.name, calls, billed, step.calls, want)
			}
		}
		rig.WantError(w.t, w.External("first", ""), backends.BadQuery, "ValidationError")
		rig.WantError(w.t, w.External("second", ""), backends.BadQuery, "ValidationError")
	})
}

func TestRefusedQueryIsKeptApartUntilItWorks(t *testing.T) {
	run(t, func(w world) {
		w.steady(memory, 61)
		w.SetFaults(cwsim.Faults{Malformed: []string{memory.Name}})
		w.Define(entry("m", block(memoryKeys)))
		rig.WantError(w.t, w.poll(4*time.Minute, nil), backends.BadQuery)
		if w.Calls() != 1 {
			w.t.Errorf("%d calls in four minutes, want 1", w.Calls())
		}
		w.SetFaults(cwsim.Faults{})
		rig.WantValue(w.t, w.poll(3*time.Minute, nil), 61)
	})
}

func TestHundredsOfIdleMetricsHoldStillAndStayCheap(t *testing.T) {
	for name, c := range map[string]struct {
		proof   string
		publish func(w world, i int)
	}{
		"idle for days":   {ifLastWasZero, func(w world, i int) { w.Put(queue(i), w.ago(day+time.Duration(i)*time.Hour), 0) }},
		"never published": {ifAlways, func(w world, _ int) { w.steady(visible, 1) }},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w world) {
				f := fleet{w, 200, func(int) float64 { return 0 }}
				for i := range f.size {
					c.publish(w, i)
				}
				w.Define(entry("m", block(anyQueueKeys)+c.proof))
				f.minute(func() {})
				for minute := range 7 {
					if calls, billed := f.minute(func() {}); calls > 3 || billed != f.size {
						w.t.Errorf("minute %d: %d calls and %d billed reads, want at most 3 and %d", minute, calls, billed, f.size)
					}
				}
			})
		})
	}
}

func TestUnlikeMetricsShareACall(t *testing.T) {
	run(t, func(w world) {
		w.Generate(memory, byMinute)
		w.Generate(requests, byMinute)
		w.steady(visible, 30)
		w.steady(inFlight, 12)
		w.Define(strings.Join([]string{
			entry("average", block(memoryKeys)),
			entry("sum", block(requestsKeys)),
			entry("late", block(memoryKeys+", delay: 3m")),
			entry("math", over("SUM(METRICS())", visibleKeys, inFlightKeys)),
		}, ""))
		var wg sync.WaitGroup
		for name, want := range map[string]float64{"average": 59, "sum": 59, "late": 56, "math": 42} {
			wg.Go(func() { rig.WantValue(w.t, w.External(name, ""), want) })
		}
		wg.Wait()
		if w.Calls() != 2 || w.Billed() != 4 {
			w.t.Errorf("%d calls and %d billed reads, want a call for the expression, one for the rest, and 4 reads", w.Calls(), w.Billed())
		}
	})
}
