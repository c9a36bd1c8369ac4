package scenario

import (
	"fmt"
	"strings"
	"time"

	"github.com/plumbline/plumbline/test/promtest"
)

// brief keeps the series of a large case short.
var brief = promtest.Span{From: 3 * minute, Every: 30 * time.Second}

// ManyPods is a metric for n pods. Every hundredth has stopped, and each has a namesake in another
// namespace.
func ManyPods(n int) Case {
	c := Case{Query: `sum by (pod) (avg_over_time(sessions{namespace="<<namespace>>"}[10m]))`}
	var want []string
	for i := range n {
		name, answer := fmt.Sprintf("shop-6d4cf56db6-%05d", i), fmt.Sprint(i)
		own := Series{Name: `sessions{namespace="shop",pod="` + name + `"}`, Start: float64(i), Span: brief}
		if i%100 == 0 {
			own, answer = own.once(quiet), "Stale"
		}
		c.Data = append(c.Data, own, gauge(`sessions{namespace="bank",pod="`+name+`"}`, 1e6).once(lately))
		c.Pods, want = append(c.Pods, name), append(want, name+"="+answer)
	}
	c.Want = strings.Join(want, " ")
	return c
}

// Fleet is n series of the counter fleet_total, each growing by 1 a second.
func Fleet(n int) []Series {
	fleet := make([]Series, n)
	for i := range fleet {
		fleet[i] = Series{Name: fmt.Sprintf(`fleet_total{i="%d"}`, i), Start: 1000, PerSecond: 1, Span: brief}
	}
	return fleet
}
