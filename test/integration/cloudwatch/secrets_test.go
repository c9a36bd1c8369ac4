package cloudwatch_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/cloudwatch"
	"github.com/plumbline/plumbline/test/cwsim"
	"github.com/plumbline/plumbline/test/memnet"
)

func TestEchoedCredentialsAreRedacted(t *testing.T) {
	const token, externalID = "kiwi/7+mango==", "pear-3-lemon"
	byCloudWatch := func(status int, code string, encode func(string) string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			said := "refused " + encode(r.Header.Get("X-Amz-Security-Token")) + " today"
			replyingCBOR(status, map[string]string{"__type": code, "message": said})(w, r)
		}
	}
	bySTS := func(pick func(*http.Request) string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			const page = "<ErrorResponse><Error><Code>AccessDenied</Code><Message>refused %s today</Message></Error></ErrorResponse>"
			replying(http.StatusForbidden, "text/xml", fmt.Appendf(nil, page, pick(r)))(w, r)
		}
	}
	withRole := cloudwatch.Settings{RoleARN: readerRole, ExternalID: externalID}
	for _, c := range []struct {
		name     string
		settings cloudwatch.Settings
		handler  http.Handler
	}{
		{name: "a session token in a denial", handler: byCloudWatch(http.StatusForbidden, "AccessDenied", strings.Clone)},
		{name: "URL-encoded, in a refused query", handler: byCloudWatch(http.StatusBadRequest, "ValidationError", url.QueryEscape)},
		{name: "cut short, in a server error", handler: byCloudWatch(http.StatusBadGateway, "BadGateway", func(s string) string { return s[:12] })},
		{name: "in a remark on a result", handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			type object = map[string]any
			remark := object{"Code": "Odd", "Value": "refused " + r.Header.Get("X-Amz-Security-Token") + " today"}
			replyingCBOR(http.StatusOK, object{"MetricDataResults": []object{{"Id": "m0", "StatusCode": "Complete", "Messages": []object{remark}}}})(w, r)
		})},
		{"a session token sent to STS", withRole, bySTS(func(r *http.Request) string { return r.Header.Get("X-Amz-Security-Token") })},
		{"an external id", withRole, bySTS(func(r *http.Request) string { return r.FormValue("ExternalId") })},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cwsim.Setenv(t, memnet.URL)
				t.Setenv("AWS_SESSION_TOKEN", token)
				backend := c.settings.Open(backends.Env{Dial: memnet.Serve(t, c.handler).Dial})
				defer backend.Close()
				reading, err := backend.Fetch(t.Context(), resolve(t, backlog, backends.Options{}), backends.FetchOptions{})
				if said := fmt.Sprint(err, reading.Partial); !strings.Contains(said, "refused ... today") {
					t.Errorf("got %s", said)
				}
			})
		})
	}
}
