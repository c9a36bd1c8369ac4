package cloudwatch_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/rig"
)

const (
	otherAccount = "022222222222"
	readerRole   = "arn:aws:iam::" + otherAccount + ":role/reader"
)

func elsewhere(m cwsim.Metric, region, account string) cwsim.Metric {
	m.Region, m.Account = region, account
	return m
}

// withBackend defines the metric m on a backend with these keys.
func (w world) withBackend(keys string) {
	w.Load("apiVersion: plumbline/v1\nbackends:\n  - {name: aws, cloudwatch: {" + keys + "}}\nmetrics:\n" + entry("m", block(memoryKeys)))
}

func TestRegionsAndAccounts(t *testing.T) {
	publish := func(w world) {
		w.Link(otherAccount)
		w.steady(elsewhere(memory, cwsim.Region, ""), 1)
		w.steady(elsewhere(inUnit(memory, "Bytes"), "us-west-2", ""), 2)
		w.steady(elsewhere(inUnit(memory, "Count"), "", otherAccount), 3)
		w.steady(elsewhere(with(visible, "Shard", "west"), "us-west-2", ""), 4)
		w.steady(elsewhere(with(visible, "Shard", "linked"), "", otherAccount), 5)
	}
	const region, account = ", region: us-west-2", ", accountId: " + otherAccount
	anyUnit := strings.TrimSuffix(memoryKeys, ", unit: Percent")
	check(t, []scenario{
		{name: "the backend's own", publish: publish, metric: block(anyUnit), value: 1},
		{name: "another region", publish: publish, metric: block(anyUnit + region), value: 2},
		{name: "a linked account", publish: publish, metric: block(anyUnit + account), value: 3},
		{name: "inputs of two accounts", publish: publish, metric: over("m1 + m2", anyUnit, anyUnit+account), value: 4},
		{name: "a search of a linked account", publish: publish, metric: block(`expression: "SEARCH('pod_memory', 'Average')"` + account), value: 3},
		{name: "an account that is not linked", publish: publish, metric: block(anyUnit + ", accountId: 333333333333"), reason: backends.BackendDenied, mentions: texts("monitoring account")},
		{name: "the unit in another region", publish: publish, metric: block(memoryKeys + region), reason: backends.UnitMismatch, mentions: texts("published in Bytes")},
		{name: "the unit in a linked account", publish: publish, metric: block(memoryKeys + account), reason: backends.UnitMismatch, mentions: texts("published in Count")},
		{name: "the dimensions in another region", publish: publish, metric: block(visibleKeys + region), reason: backends.DimensionMismatch, mentions: texts(`Shard="west"`)},
		{name: "the dimensions in a linked account", publish: publish, metric: block(visibleKeys + account), reason: backends.DimensionMismatch, mentions: texts(`Shard="linked"`)},
	})
}

func TestRoleIsAssumedLazilyAndRenewed(t *testing.T) {
	run(t, func(w world) {
		w.steady(elsewhere(memory, "", otherAccount), 61)
		w.withBackend("roleArn: " + readerRole + ", externalId: s3cret")
		if time.Sleep(time.Minute); w.Calls() != 0 {
			w.t.Errorf("%d calls before any request", w.Calls())
		}
		refused := w.External("m", "")
		rig.WantError(w.t, refused, backends.BackendDenied, "sts:AssumeRole", "sts:TagSession", "externalId")
		if strings.Contains(refused.Err.Error(), "s3cret") {
			w.t.Errorf("the external id is in %q", refused.Err)
		}

		w.AddRole(cwsim.Role{ARN: readerRole, ExternalID: "s3cret"})
		w.ResetCounts()
		w.poll(time.Minute, nil)
		healthy := func(got adapter.Evaluation) { rig.WantValue(w.t, got, 61) }
		w.poll(35*time.Minute, healthy)
		if calls := w.Calls(cwsim.AssumeRole); calls != 3 {
			w.t.Errorf("%d calls of AssumeRole in 36 minutes, want one for each session of 15", calls)
		}
		w.ExpireSessions()
		w.poll(2*time.Minute, healthy)
	})
}

func TestWebIdentity(t *testing.T) {
	run(t, func(w world) {
		token := filepath.Join(w.t.TempDir(), "token")
		for key, value := range map[string]string{
			"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_ROLE_ARN": readerRole, "AWS_WEB_IDENTITY_TOKEN_FILE": token,
		} {
			w.t.Setenv(key, value)
		}
		w.AddRole(cwsim.Role{ARN: readerRole, WebToken: "jwt"})
		w.steady(elsewhere(memory, "", otherAccount), 61)
		w.withBackend("")
		rig.WantError(w.t, w.External("m", ""), backends.BackendDenied, token)
		if err := os.WriteFile(token, []byte("jwt"), 0o600); err != nil {
			w.t.Fatal(err)
		}
		rig.WantValue(w.t, w.poll(time.Minute, nil), 61)
	})
}

// The SDK asks the Pod Identity agent with a client of its own, so this needs a socket and real time.
func TestPodIdentity(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "jwt" {
			http.Error(w, "no association for this service account", http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `{"AccessKeyId": "AKIAPOD", "SecretAccessKey": "secret", "Expiration": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
	}))
	defer agent.Close()
	ask := func(token string) adapter.Evaluation {
		r := rig.New(t, adapter.Options{})
		file := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(file, []byte(token), 0o600); err != nil {
			t.Fatal(err)
		}
		for key, value := range map[string]string{
			"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "",
			"AWS_CONTAINER_CREDENTIALS_FULL_URI": agent.URL, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": file,
		} {
			t.Setenv(key, value)
		}
		w := world{r, r.CloudWatch, t}
		w.steady(memory, 61)
		w.withBackend("")
		return w.External("m", "")
	}
	rig.WantValue(t, ask("jwt"), 61)
	rig.WantError(t, ask("another"), backends.BackendDenied, "credentials: no association", "Pod Identity association")
}

func TestMissingEnvironment(t *testing.T) {
	for _, c := range []struct {
		unset   []string
		reason  backends.Reason
		mention string
	}{
		{texts("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), backends.BackendDenied, "IRSA"},
		{texts("AWS_REGION", "AWS_DEFAULT_REGION"), backends.InvalidConfig, "no region"},
	} {
		t.Run(c.unset[0], func(t *testing.T) {
			run(t, func(w world) {
				for _, key := range c.unset {
					w.t.Setenv(key, "")
				}
				w.withBackend("")
				rig.WantError(w.t, w.External("m", ""), c.reason, c.mention)
			})
		})
	}
}
