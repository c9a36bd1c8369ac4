package manifest

import (
	"slices"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plumbline/plumbline/config"
)

// validateRules refuses what kube-apiserver does in one direction of a behavior, since a reader would take
// it for something else: "percent" for Pods, or "disabled" for Max.
func (o Object) validateRules(direction string, rules *autoscalingv2.HPAScalingRules) (problems config.Unreadable) {
	check := func(valid bool, text string, path ...string) {
		if !valid {
			problems = append(problems, o.Problem(text, slices.Concat([]string{"spec", "behavior", direction}, path)...))
		}
	}
	if rules == nil {
		return nil
	}
	window, selects := rules.StabilizationWindowSeconds, rules.SelectPolicy
	check(window == nil || (*window >= 0 && *window <= 3600), "must be from 0 to 3600", "stabilizationWindowSeconds")
	check(selects == nil || slices.Contains([]autoscalingv2.ScalingPolicySelect{"Max", "Min", "Disabled"}, *selects), "must be Max, Min or Disabled", "selectPolicy")
	check(rules.Tolerance == nil || rules.Tolerance.Sign() >= 0, "cannot be negative", "tolerance")
	for i, policy := range rules.Policies {
		check((policy.Type == "Pods" || policy.Type == "Percent") && policy.Value > 0 && policy.PeriodSeconds > 0 && policy.PeriodSeconds <= 1800,
			"needs the type Pods or Percent, a value above zero, and periodSeconds from 1 to 1800", "policies", strconv.Itoa(i))
	}
	return problems
}
