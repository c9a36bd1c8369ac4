package cloudwatch

import (
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/backends"
)

func TestTenantIsCheckedAtLoad(t *testing.T) {
	checkRefusals(t, team.Tenant, []refusal{
		{name: "a team sets a region", spec: Spec{Metric: depth(ownQueue, func(m *Metric) { m.Region = "us-east-1" })}, path: "region"},
		{name: "a team sets an account on an input", spec: over("m1", ownQueue, func(m *Metric) { m.AccountID = "222222222222" }), path: "inputs.m1.accountId"},
		{name: "a team sets a region on a zeroIf metric", spec: one(ownQueue), zeroIf: &ZeroIf{Metric: &Metric{Region: "us-east-1"}}, path: "zeroIf.region"},
		{name: "a team names another's queue", spec: one(inQueue("bank-orders")), path: "dimensions.QueueName", mention: `"shop-*"`},
		{name: "a team leaves the dimension out", spec: one(func(m *Metric) { m.Dimensions = backends.Labels{} }), path: "dimensions"},
		{name: "a team's input is another's", spec: over("m1"), path: "inputs.m1.dimensions.QueueName"},
		{name: "a team's zeroIf metric is another's", spec: one(ownQueue), zeroIf: &ZeroIf{Metric: &Metric{Dimensions: queue("bank-orders")}}, path: "zeroIf.dimensions.QueueName"},
		{name: "a team searches", spec: over("m1 + SUM("+searchAll+")", ownQueue), path: "expression", mention: "SEARCH"},
		{name: "a team uses Insights", spec: Spec{Expression: strings.ToLower(selectAll)}, path: "expression", mention: "SELECT"},
		{name: "a team names an input after a function", spec: Spec{Expression: "search('a', 'Sum')", Inputs: inputs{"search": {Metric: depth(ownQueue)}}}, path: "expression", mention: "not a function"},
		{name: "a team uses an unknown function", spec: Spec{Expression: "LAMBDA('reader')"}, path: "expression", mention: "LAMBDA"},
		{name: "a team hides a search behind a backslash", spec: over(`SUM(METRICS('\')) + SEARCH(\''))`, ownQueue), path: "expression", mention: "backslash"},
		{name: "a team uses an unknown sign", spec: over("m1 @ 2", ownQueue), path: "expression", mention: `"@" is not known`},
		{name: "a team uses a dynamic label", spec: over("m1 + $m1", ownQueue), path: "expression", mention: `"$" is not known`},
	})
}

func TestTenantMayCompute(t *testing.T) {
	for _, text := range []string{
		"-m1 ^ 2 / .5 * (1e3 + m1)", "IF(m1 >= 1 && m1 != 2 || m1 == 3, m1, 0)", `SUM([m1, FILL(m1, REPEAT)]) + MAX(METRICS("m"))`,
	} {
		compile(t, over(text, ownQueue), nil, team)
	}
}

func TestTenantIsCheckedForEachRequest(t *testing.T) {
	among := func(namespaces ...string) backends.Request {
		return backends.Request{Namespace: "shop", Namespaces: namespaces}
	}
	under := func(pattern string) *backends.Tenant {
		return &backends.Tenant{Namespace: "shop", Dimensions: queue(pattern)}
	}
	selected, otherProof := inQueue("<<queue>>"), &ZeroIf{Metric: &Metric{Dimensions: queue("<<queue>>")}}
	for _, c := range []struct {
		name    string
		spec    Spec
		zeroIf  *ZeroIf
		tenant  *backends.Tenant
		request backends.Request
		// want is empty if the request is allowed.
		want string
	}{
		{name: "its own queue", spec: one(selected), request: selecting("shop-mail")},
		{name: "another team's queue", spec: one(selected), request: selecting("bank-mail"), want: `BadSelector: QueueName="bank-mail" is outside`},
		{name: "another team's queue as an input", spec: over("m1", selected), request: selecting("shop"), want: "is outside"},
		{name: "another team's queue as a zeroIf metric", spec: one(ownQueue), zeroIf: otherProof, request: selecting("bank-mail"), want: "is outside"},
		{name: "the queue of a longer namespace", spec: one(selected), request: selecting("shop-eu-mail"), want: "belongs to namespace shop-eu"},
		{name: "the same as an input", spec: over("m1", selected), request: selecting("shop-eu-mail"), want: "belongs to namespace shop-eu"},
		{name: "the same as a zeroIf metric", spec: one(ownQueue), zeroIf: otherProof, request: selecting("shop-eu-mail"), want: "belongs to namespace shop-eu"},
		{name: "the same written out", spec: one(inQueue("shop-eu-mail")), request: among("shop", "shop-eu"), want: "InvalidConfig: QueueName"},
		{name: "the same while that namespace does not exist", spec: one(inQueue("shop-eu-mail")), request: among("shop")},
		{name: "nothing without the namespaces", spec: one(ownQueue), request: among(), want: "list and watch namespaces"},
		{name: "a pattern that fits one namespace needs none", spec: one(inQueue("shop_eu-mail")), tenant: under("<<namespace>>_*"), request: among()},
	} {
		t.Run(c.name, func(t *testing.T) {
			opts := team
			if c.tenant != nil {
				opts.Tenant = c.tenant
			}
			_, err := compile(t, c.spec, c.zeroIf, opts).Resolve(c.request)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestOnlyACompetingNamespaceChangesTheKey(t *testing.T) {
	template := compile(t, one(ownQueue), nil, team)
	key := func(namespaces ...string) string {
		query, err := template.Resolve(backends.Request{Namespace: "shop", Namespaces: namespaces})
		if err != nil {
			t.Fatal(err)
		}
		return query.Key()
	}
	if key("shop") != key("bank", "shop") {
		t.Error("an unrelated namespace costs another read")
	}
	if key("shop") == key("shop", "shop-eu") {
		t.Error("a diagnosis would go on naming the queues of a new namespace")
	}
}

func TestTenantCost(t *testing.T) {
	const second, minute = time.Second, time.Minute
	for _, c := range []struct {
		name             string
		opts             backends.Options
		cacheFor, maxAge time.Duration
	}{
		{"a short period is read once a minute", backends.Options{}, minute, 5 * minute},
		{"a short maxAge does not get it read sooner", backends.Options{MaxAge: 2 * second}, minute, 61 * second},
		{"the administrator may allow more", backends.Options{CacheFor: new(second), MaxAge: 2 * second}, second, 2 * second},
	} {
		c.opts.Tenant = team.Tenant
		got := compile(t, Spec{Metric: depth(ownQueue, period(second))}, nil, c.opts).Traits()
		if got.CacheFor != c.cacheFor || got.MaxAge != c.maxAge {
			t.Errorf("%s: cacheFor %v, maxAge %v", c.name, got.CacheFor, got.MaxAge)
		}
	}
}
