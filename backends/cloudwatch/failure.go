package cloudwatch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/internal/inflight"
	"github.com/plumbline/plumbline/backends/message"
)

var (
	// queryPosition is how a ValidationError points at a query, counting from 1.
	queryPosition = regexp.MustCompile(`(?i)MetricDataQueries\.(?:member\.)?(\d+)`)
	// transientCodes come with the status of a bad query, but the same call may well succeed later.
	transientCodes = []string{"RequestTimeout", "RequestTimeoutException", "InvalidNextToken"}
)

// rejection is a call that CloudWatch refused because of what some query in it says.
type rejection struct {
	failure *backends.Error
	// suspect is the index of the query that the refusal points at, or -1.
	suspect int
}

func (r *rejection) Error() string { return r.failure.Error() }

func (r *rejection) Unwrap() error { return r.failure }

// refusalOf returns what is known of a refusal. The code is empty unless AWS itself answered.
func refusalOf(err error) (status int, code, text string) {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		status = response.HTTPStatusCode()
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && refusal.ErrorCode() != "UnknownError" {
		code, text = message.Clip(refusal.ErrorCode(), 64), refusal.ErrorMessage()
	}
	return status, code, text
}

func throttled(err error) bool {
	status, _, _ := refusalOf(err)
	return status == http.StatusTooManyRequests || retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err) == aws.TrueTernary
}

func badCredentials(err error) bool {
	_, code, _ := refusalOf(err)
	return slices.Contains([]string{
		"ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "UnrecognizedClientException",
		"SignatureDoesNotMatch", "InvalidSignatureException", "IncompleteSignature", "RequestExpired",
	}, code)
}

func errThrottled(operation string) *backends.Error {
	return backends.Errorf(backends.BackendThrottled, "raise cacheFor, or the account's quota, which dashboards and other tools share",
		"CloudWatch is throttling %s (rate exceeded)", operation)
}

func (c *client) timedOut() *backends.Error {
	failure := backends.Errorf(backends.BackendUnavailable, "check the network path to CloudWatch, or raise the backend's timeout",
		"CloudWatch did not answer within %s", backends.Duration(c.settings.timeout()))
	failure.Timeout = true
	return failure
}

// classify turns the SDK's error into one that holds a *backends.Error. home is true if the region
// is the backend's own.
func (c *client) classify(err error, operation, region string, home bool) error {
	status, code, message := refusalOf(err)
	_, undialled := errors.AsType[*dialError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case undialled || untrusted:
		failure := backends.Errorf(backends.BackendUnavailable, "check the region, the endpoint, and that the adapter may connect to it",
			"cannot connect to CloudWatch in %s: %s", region, c.cause(err))
		failure.Unreachable = home || c.settings.Endpoint != ""
		return failure
	case errors.Is(err, inflight.ErrDelayed):
		return inflight.ErrDelayed
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return c.timedOut()
	case errors.Is(err, inflight.ErrTooLarge):
		return errTooLarge(fmt.Sprintf("%d MiB", backends.MaxResponseBytes>>20))
	case throttled(err):
		return errThrottled(operation)
	case badCredentials(err):
		// The message of a bad signature quotes the request, with its session token.
		return backends.Errorf(backends.BackendDenied, "renew the adapter's AWS credentials, and check its clock and that the region is enabled",
			"CloudWatch refused the credentials (%s)", code)
	case code != "" && (status == http.StatusUnauthorized || status == http.StatusForbidden || strings.HasPrefix(code, "AccessDenied")):
		return backends.Errorf(backends.BackendDenied, "allow cloudwatch:"+operation+" for the adapter's role",
			"CloudWatch denied %s (%s: %s)", operation, code, c.redactor.Quote(message))
	case code != "" && status == http.StatusBadRequest && !slices.Contains(transientCodes, code):
		refused := &rejection{suspect: -1}
		if match := queryPosition.FindStringSubmatch(message); match != nil {
			position, _ := strconv.Atoi(match[1])
			refused.suspect = position - 1
		}
		refused.failure = backends.Errorf(backends.BadQuery, "correct the metric's cloudwatch block", "CloudWatch refused the query (%s: %s)", code, c.redactor.Quote(message))
		return refused
	case code != "":
		return backends.Errorf(backends.BackendUnavailable, "wait, or check the health of CloudWatch in "+region,
			"CloudWatch failed with HTTP %d (%s: %s)", status, code, c.redactor.Quote(message))
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusProxyAuthRequired:
		return backends.Errorf(backends.BackendDenied, fixPath, "the call to CloudWatch was refused with HTTP %d", status)
	case status >= http.StatusMultipleChoices:
		return backends.Errorf(backends.BackendUnavailable, fixPath, "the reply is HTTP %d, and not from CloudWatch", status)
	default:
		return backends.Errorf(backends.BackendUnavailable, fixPath, "CloudWatch gave no usable reply: %s", c.cause(err))
	}
}

const fixPath = "check the endpoint, and any proxy on the way"

func errTooLarge(limit string) *backends.Error {
	return backends.Errorf(backends.BadQuery, "narrow or aggregate the query, or lower maxAge", "CloudWatch's reply has more than %s", limit)
}

func (c *client) noCredentials(err error) *backends.Error {
	fix := "give the adapter an AWS identity: IRSA, EKS Pod Identity, or keys in its environment"
	_, code, message := refusalOf(err)
	why := c.cause(err)
	switch {
	case badCredentials(err):
		why, fix = "STS refused the adapter's own ("+code+")", "renew them, and check the adapter's clock"
	case code != "" && c.settings.RoleARN != "":
		why, fix = code+": "+c.redactor.Quote(message), "check that "+c.settings.RoleARN+" trusts the adapter's identity for sts:AssumeRole and, under EKS Pod Identity, sts:TagSession, and check its externalId"
	case code != "":
		why, fix = code+": "+c.redactor.Quote(message), "check that the role trusts the adapter's service account"
	case message != "":
		// The EKS Pod Identity agent refuses in plain text, without a code.
		why, fix = c.redactor.Quote(message), "check the Pod Identity association of the adapter's service account"
	case strings.Contains(err.Error(), "EC2 IMDS"):
		why = "none were found, and instance metadata has none or cannot be reached"
	}
	return backends.Errorf(backends.BackendDenied, fix, "cannot get AWS credentials: %s", why)
}

// cause words an error from below the API, without the layers that the SDK has wrapped around it.
func (c *client) cause(err error) string {
	if undialled, ok := errors.AsType[*dialError](err); ok {
		err = undialled.cause
	}
	if cause := c.redactor.Network(err, c.settings.timeout()); cause != "" {
		return cause
	}
	if _, undecoded := errors.AsType[*smithy.DeserializationError](err); undecoded {
		return "it cannot be decoded"
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return c.redactor.Quote(err.Error())
}
