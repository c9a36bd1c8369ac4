package usage_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/test/promtest"
)

// cAdvisorAges returns the ages of a container's samples, oldest first. cAdvisor measures every 10 to
// 20 s, and a scrape gets the latest measurement with that measurement's own time.
func cAdvisorAges(random *rand.Rand, scrapeEvery time.Duration) (ages []time.Duration) {
	upTo := func(d time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(d))).Truncate(time.Millisecond)
	}
	const begin = 20 * time.Minute
	measured, next := begin+time.Minute, begin+time.Minute
	for scraped := begin - upTo(scrapeEvery); scraped >= 0; scraped -= scrapeEvery {
		for next >= scraped {
			measured, next = next, next-10*time.Second-upTo(10*time.Second)
		}
		if len(ages) == 0 || ages[len(ages)-1] != measured {
			ages = append(ages, measured)
		}
	}
	return ages
}

func TestCAdvisorsUnevenSamplesLeaveNoHealthyPodOut(t *testing.T) {
	const pods, cores = 100, 0.5
	for name, rules := range map[string]string{"irate": "", "rate": rateRules} {
		for _, scrapeEvery := range []time.Duration{10 * time.Second, 30 * time.Second, time.Minute} {
			scenario(t, fmt.Sprint(name, ", scraped every ", scrapeEvery), rules, func(t *testing.T, s *setup) {
				s.pods = nil
				random := rand.New(rand.NewPCG(1, uint64(scrapeEvery)))
				for i := range pods {
					pod := fmt.Sprint("load/web-", i)
					s.addPod(pod, "app")
					var cpu, memory []promtest.Sample
					for _, age := range cAdvisorAges(random, scrapeEvery) {
						cpu = append(cpu, promtest.Sample{Age: age, Value: cores * (time.Hour - age).Seconds()})
						memory = append(memory, promtest.Sample{Age: age, Value: 100})
					}
					labels := labelsOf(pod+"/app", `job="kubelet"`, fmt.Sprintf(`instance="node-%d"`, i%10))
					s.prom.Write(cpuSeries+labels, cpu...)
					s.prom.Write(memorySeries+labels, memory...)
				}
				answer, err := s.Read(t.Context(), allPods)
				if err != nil {
					t.Fatal(err)
				}
				// With three samples in its range, one pod's rate really is a third too low.
				tooLow := 0
				if rules == rateRules && scrapeEvery == time.Minute {
					tooLow = 1
				}
				if len(answer.LeftOut) > tooLow {
					t.Errorf("%d of %d pods are left out: %v", len(answer.LeftOut), pods, answer.LeftOut[0].Err)
				}
				mean := 0.0
				for _, item := range answer.Items {
					mean += item.Amounts[0].CPU / float64(len(answer.Items))
				}
				if mean < 0.9*cores || mean > 1.01*cores {
					t.Errorf("the pods are served with a mean of %v cores, want %v", mean, cores)
				}
			})
		}
	}
}

func TestAGapInCAdvisorsSamplesIsNotTakenForUnevenness(t *testing.T) {
	scenario(t, "under rate", rateRules, func(t *testing.T, s *setup) {
		s.pods = nil
		// Each pod's scrapes came back at another time, after a gap of another length.
		for back := 30 * time.Second; back <= 5*time.Minute; back += 15 * time.Second {
			for gap := time.Minute; gap <= 5*time.Minute; gap += 30 * time.Second {
				pod := fmt.Sprintf("load/back-%v-after-%v", back, gap)
				s.addPod(pod, "app")
				var cpu []promtest.Sample
				for age := 20 * time.Minute; age >= 0; age -= 30 * time.Second {
					if age <= back || age >= back+gap {
						cpu = append(cpu, promtest.Sample{Age: age, Value: (time.Hour - age).Seconds()})
					}
				}
				s.prom.Write(cpuSeries+labelsOf(pod+"/app"), cpu...)
				s.prom.Gauge(memorySeries+labelsOf(pod+"/app"), 100, steady)
			}
		}
		answer, err := s.Read(t.Context(), allPods)
		if err != nil || len(answer.LeftOut) == 0 {
			t.Fatalf("%d are left out, and %v", len(answer.LeftOut), err)
		}
		for _, item := range answer.Items {
			// minCoverage allows for a tenth. A gap of one or two scrapes can look like uneven timing.
			least := 0.9
			if strings.HasSuffix(item.Name, "after-1m0s") || strings.HasSuffix(item.Name, "after-1m30s") {
				least = 0.8
			}
			if got := item.Amounts[0].CPU; got < least {
				t.Errorf("%s is served with %v of its one core", item.Name, got)
			}
		}
	})
}
