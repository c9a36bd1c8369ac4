//go:build e2e

package testbed_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/plumbline/plumbline/test/testbed"
)

// expect checks that an instant query gives exactly these values.
func expect(ctx context.Context, db *testbed.TSDB, query string, want ...float64) error {
	client, err := api.NewClient(api.Config{Address: db.URL})
	if err != nil {
		return err
	}
	result, _, _, err := promv1.NewAPI(client).Query(ctx, query, time.Time{})
	if err != nil {
		return err
	}
	var got []float64
	for _, sample := range result.(model.Vector) {
		got = append(got, float64(sample.Value))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("%s = %v, want %v", query, got, want)
	}
	return nil
}

func TestTSDB(t *testing.T) {
	for name, start := range map[string]func(testing.TB, ...string) *testbed.TSDB{
		"Prometheus":      testbed.StartPrometheus,
		"VictoriaMetrics": testbed.StartVictoriaMetrics,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, db, now := t.Context(), start(t), time.Now()

			testbed.Must(t, expect(ctx, db, `depth`))
			testbed.Must(t, db.Write(ctx, testbed.Sample{Series: `depth{queue="a"}`, Time: now, Value: 5}))
			testbed.Must(t, expect(ctx, db, `depth`, 5))

			old := testbed.Span(`old`, now.Add(-72*time.Hour), now.Add(-71*time.Hour), time.Minute, 0, 1)
			testbed.Must(t, db.Write(ctx, old...))
			testbed.Must(t, expect(ctx, db, `max_over_time(old[4d])`, 3600))

			feeder := db.Feed(time.Second)
			feeder.Set(`fed`, 7)
			testbed.Must(t, feeder.Flush(ctx))
			testbed.Must(t, expect(ctx, db, `fed`, 7))
			feeder.End(`fed`)
			testbed.Must(t, feeder.Flush(ctx))
			testbed.Must(t, expect(ctx, db, `fed`))

			testbed.Must(t, db.Stop())
			if expect(ctx, db, `vector(1)`, 1) == nil {
				t.Fatal("a stopped server answered")
			}
			feeder.SetRate(`requests_total`, 3)
			testbed.Must(t, db.Start(ctx))
			testbed.Must(t, expect(ctx, db, `last_over_time(depth[1h])`, 5))
			testbed.Must(t, testbed.Eventually(ctx, func(ctx context.Context) error {
				return expect(ctx, db, `round(irate(requests_total[1m]))`, 3)
			}))
		})
	}
}

func TestMoto(t *testing.T) {
	t.Parallel()
	moto := testbed.StartMoto(t)
	testbed.Must(t, moto.Restart(t.Context()))
	response, err := http.Get(moto.URL + "/moto-api/data.json")
	testbed.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("status = %s, want 200", response.Status)
	}
}
