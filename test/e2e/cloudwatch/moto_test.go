//go:build e2e

// Package cloudwatch_test holds the simulator against moto, an imitation of AWS by other hands.
package cloudwatch_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/config"
	"github.com/plumbline/plumbline/config/file"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
	"github.com/plumbline/plumbline/test/testbed"
)

func TestMotoAgreesWithTheSimulator(t *testing.T) {
	moto, sim := translator{testbed.StartMoto(t).URL}, cwsim.New()
	motoServer, simServer := httptest.NewServer(moto), httptest.NewServer(sim)
	defer motoServer.Close()
	defer simServer.Close()
	cwsim.Setenv(t, simServer.URL)

	now := time.Now().Truncate(time.Minute)
	// publish covers the coming minutes too, so that the answers do not depend on when the test runs.
	publish := func(name, unit string, from, until time.Duration, values ...float64) {
		m := cwsim.Metric{Namespace: "Shop", Name: name, Unit: unit, Dimensions: map[string]string{"Service": "cart"}}
		var data []object
		for at := now.Add(from + 10*time.Second); at.Before(now.Add(until)); at = at.Add(time.Minute) {
			sim.Put(m, at, values...)
			for _, value := range values {
				data = append(data, object{
					"MetricName": name, "Unit": unit, "Timestamp": at.Unix(), "Value": value,
					"Dimensions": []object{{"Name": "Service", "Value": "cart"}},
				})
			}
		}
		_, err := moto.call(t.Context(), "PutMetricData", object{"Namespace": m.Namespace, "MetricData": data})
		testbed.Must(t, err)
	}
	const minute = time.Minute
	publish("Latency", "Seconds", -20*minute, 10*minute, 0.25, 0.5, 1.5)
	publish("Requests", "Count", -20*minute, 10*minute, 100, 20)
	publish("Errors", "Count", -6*minute, -5*minute, 900)
	publish("Idle", "Count", -48*time.Hour, -48*time.Hour+3*minute, 0)
	publish("Dead", "Count", -48*time.Hour, -48*time.Hour+3*minute, 50_000)

	keys := func(name, rest string) string {
		return fmt.Sprintf("{namespace: Shop, metricName: %s, dimensions: {Service: cart}, %s}", name, rest)
	}
	for _, c := range []struct {
		name, metric string
		value        float64
		reason       backends.Reason
	}{
		{name: "Average", metric: keys("Latency", "stat: Average, unit: Seconds"), value: 0.75},
		{name: "Minimum", metric: keys("Latency", "stat: Minimum, unit: Seconds"), value: 0.25},
		{name: "Maximum without a unit", metric: keys("Latency", "stat: Maximum"), value: 1.5},
		{name: "SampleCount", metric: keys("Latency", "stat: SampleCount, unit: Seconds"), value: 3},
		{name: "Sum", metric: keys("Requests", "stat: Sum, unit: Count"), value: 120},
		{name: "Sum over five minutes", metric: keys("Requests", "stat: Sum, unit: Count, period: 5m"), value: 600},
		{name: "an expression", metric: "{expression: m1, inputs: {m1: " + keys("Requests", "stat: Sum, unit: Count") + "}}", value: 120},
		{name: "a zero proved by a metric", metric: keys("Errors", "stat: Sum, unit: Count") + ", onEmpty: zero, zeroIf: {metricName: Requests}", value: 0},
		{name: "a zero proved by the last datapoint", metric: keys("Idle", "stat: Maximum, unit: Count") + ", onEmpty: zero, zeroIf: lastWasZero", value: 0},
		{name: "a dead publisher", metric: keys("Dead", "stat: Maximum, unit: Count") + ", onEmpty: zero, zeroIf: lastWasZero", reason: backends.Stale},
		{name: "a wrong unit", metric: keys("Latency", "stat: Average, unit: Count"), reason: backends.UnitMismatch},
	} {
		for server, url := range map[string]string{"moto": motoServer.URL, "simulator": simServer.URL} {
			t.Run(c.name+"/"+server, func(t *testing.T) {
				store := config.NewStore()
				testbed.Must(t, file.New("config.yaml", store).LoadBytes(fmt.Appendf(nil,
					"apiVersion: plumbline/v1\nbackends: [{name: aws, cloudwatch: {endpoint: %q, timeout: 30s}}]\nmetrics: [{name: m, cloudwatch: %s}]\n", url, c.metric)))
				engine := adapter.New(store, adapter.Options{Once: true})
				defer engine.Close()
				if got := engine.Answer(t.Context(), adapter.Request{Namespace: "shop", Metric: "m"}); c.reason == "" {
					rig.WantValue(t, got, c.value)
				} else {
					rig.WantError(t, got, c.reason)
				}
			})
		}
	}
}
