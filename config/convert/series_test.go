package convert

import "testing"

func TestWhichQueriesMayGiveSeveralSeriesForAService(t *testing.T) {
	for query, want := range map[string]bool{
		`hits`:                                      true,
		`rate(hits[1m]) * 60`:                       true,
		`sum by (service) (rate(hits[1m])) / 2`:     false,
		`sum by (service, code) (hits)`:             true,
		`sum by (service, ns) (hits{ns="shop"})`:    false,
		`sum without (pod) (hits)`:                  true,
		`topk(2, hits)`:                             true,
		`scalar(hits)`:                              false,
		`sum(hits) or vector(0)`:                    false,
		`sum(hits) or misses`:                       true,
		`sum(hits) and on () up`:                    false,
		`sum(a) * on () group_right b`:              true,
		`max_over_time(sum(hits)[5m:])`:             false,
		`histogram_quantile(0.9, sum by (le) (b))`:  false,
		`histogram_quantile(0.9, rate(bucket[1m]))`: true,
	} {
		if got := mayGiveSeveral(query, "service"); got != want {
			t.Errorf("%s: got %v, want %v", query, got, want)
		}
	}
}
