package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/plumbline/plumbline/test/promtest"
	"github.com/plumbline/plumbline/test/testbed"
)

//go:embed hpa.yaml
var replayedHPA []byte

// checkoutLoad is in requests per second, some hours into a day with a peak at noon and a higher one
// in the evening.
func checkoutLoad(hours float64) float64 {
	peak := func(at, width, height float64) float64 {
		return height * math.Exp(-(hours-at)*(hours-at)/(width*width))
	}
	return (120 + peak(11, 3.5, 480) + peak(19, 2.2, 830)) * (1 + 0.03*math.Sin(9*hours) + 0.02*math.Sin(23*hours))
}

// fillHistory writes a day of four gateways. Three of them fail their scrapes for 50 minutes,
// while the load goes on.
func fillHistory(prom *promtest.Server) {
	const gateways, day = 4, 24 * time.Hour
	for gateway := range gateways {
		var requests, up []promtest.Sample
		total := 0.0
		for _, age := range (promtest.Span{From: day + time.Hour, To: promtest.Interval}).Ages() {
			hours := (day - age).Hours()
			total += checkoutLoad(hours) / gateways * promtest.Interval.Seconds()
			if gateway > 0 && hours > 10.5 && hours < 10.5+50.0/60 {
				requests, up = append(requests, promtest.Sample{Age: age, Value: testbed.StaleMarker}), append(up, promtest.Sample{Age: age})
			} else {
				requests, up = append(requests, promtest.Sample{Age: age, Value: total}), append(up, promtest.Sample{Age: age, Value: 1})
			}
		}
		target := fmt.Sprintf(`{job="checkout", instance="gateway-%d"}`, gateway)
		prom.Write("checkout_requests_total"+target, requests...)
		prom.Write("up"+target, up...)
		prom.SetCounter("checkout_requests_total"+target, checkoutLoad(day.Hours())/gateways)
		prom.SetGauge("up"+target, 1)
	}
}

// replay prints the replay of the day, and returns its command line.
func replay(ctx context.Context, configFile string, w io.Writer) (string, error) {
	binary, err := testbed.Binary()
	if err != nil {
		return "", err
	}
	hpaFile := filepath.Join(filepath.Dir(configFile), "hpa.yaml")
	if err := os.WriteFile(hpaFile, replayedHPA, 0o600); err != nil {
		return "", err
	}
	command := exec.CommandContext(ctx, binary, "replay", "--config", configFile, "-f", hpaFile, "--since", "24h")
	command.Env, command.Stdout, command.Stderr = testbed.Environ(), w, w
	return command.String(), command.Run()
}
