package prometheus

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// unknownParameterLife ends, since another server may come to stand behind the same URL.
	unknownParameterLife = 10 * time.Minute
	maxOperations        = 32
)

var (
	// optionalParameters do not say what is asked, so the URL may set them and a server may lack them.
	optionalParameters = []string{"partial_response", "deny_partial_response", "timeout", "lookback_delta", "step"}

	// unknownParameter is how Google's API refuses a parameter that it does not know.
	unknownParameter = regexp.MustCompile(`(?i)\b(?:unknown|unrecognized|unsupported) (?:name|field|(?:query )?parameter)[ :\\"']+(\w+)`)
)

// requestForm is how a call is sent.
type requestForm struct {
	get bool
	// without lists the optional parameters to leave out.
	without []string
}

func (c *client) newRequest(ctx context.Context, call apiCall, form requestForm) (*http.Request, error) {
	// Thanos and a VictoriaMetrics cluster answer from whichever stores are up, unless told not to.
	// A proxy hides which server it is, so each is told until it objects.
	params := url.Values{"partial_response": {"false"}, "deny_partial_response": {"1"}, "timeout": {inSeconds(c.timeout)}}
	maps.Copy(params, call.params)
	for _, name := range form.without {
		params.Del(name)
	}
	// The URL has the last word, but not on what is asked: a server adds match[] values together.
	target := c.base.JoinPath("api/v1", call.path)
	fixed := target.Query()
	for name := range fixed {
		if call.params.Has(name) && (!slices.Contains(optionalParameters, name) || (call.path == rangePath && name == "step")) {
			fixed.Del(name)
		} else {
			params.Del(name)
		}
	}

	method, body := http.MethodPost, io.Reader(nil)
	if form.get {
		method = http.MethodGet
		maps.Copy(fixed, params)
	} else {
		body = strings.NewReader(params.Encode())
	}
	target.RawQuery = fixed.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "plumbline")
	if body != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return request, nil
}

// nextForm returns a form that avoids what the server has refused, or nil if the form was not at fault.
func (c *client) nextForm(form requestForm, response *http.Response, body []byte) *requestForm {
	status := response.StatusCode
	// Following most redirects turns a POST into a GET without its parameters.
	if !form.get && !c.onlyPost && (response.Request.Method != http.MethodPost ||
		status == http.StatusForbidden || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented) {
		return &requestForm{get: true, without: form.without}
	}
	if status != http.StatusBadRequest {
		return nil
	}
	without := slices.Clone(form.without)
	for _, match := range unknownParameter.FindAllSubmatch(body, -1) {
		if name := string(match[1]); slices.Contains(optionalParameters, name) && !slices.Contains(without, name) {
			without = append(without, name)
		}
	}
	if len(without) == len(form.without) {
		return nil
	}
	return &requestForm{get: form.get, without: without}
}

func inSeconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) }
