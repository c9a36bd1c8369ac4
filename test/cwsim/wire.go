package cwsim

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/uuid"
)

const operationPath = "/service/GraniteServiceVersion20100801/operation/"

var (
	encoding, _ = cbor.EncOptions{
		Time: cbor.TimeUnix, TimeTag: cbor.EncTagRequired, NaNConvert: cbor.NaNConvertNone, InfConvert: cbor.InfConvertNone,
	}.EncMode()
	credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)
)

type dimension struct{ Name, Value string }

type wireMetric struct {
	Namespace, MetricName string
	Dimensions            []dimension
}

// refusal is an error reply.
type refusal struct {
	status        int
	code, message string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, "ValidationError", fmt.Sprintf(format, args...)}
}

// call is one request, and the simulator's state as it found it.
type call struct {
	operation string
	now       time.Time
	faults    Faults
	caller    session
	region    string
	linked    []string
}

// mayRead reports whether the caller may name an account in a query.
func (c *call) mayRead(account string) bool {
	return account == c.caller.account || (c.caller.account == Account && slices.Contains(c.linked, account))
}

// ServeHTTP implements http.Handler.
func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	w.Header().Set("X-Amzn-Requestid", uuid.NewString())
	operation, ok := strings.CutPrefix(r.URL.Path, operationPath)
	if !ok {
		s.serveSTS(w, r, string(body))
		return
	}
	c, refused := s.admit(w, r, operation)
	var reply any
	if refused == nil {
		reply, refused = s.dispatch(c, body)
	}
	w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
	w.Header().Set("Content-Type", "application/cbor")
	if refused != nil {
		w.Header().Set("X-Amzn-Query-Error", refused.code+";Sender")
		w.WriteHeader(refused.status)
		reply = map[string]string{"__type": refused.code, "message": refused.message}
	}
	_ = encoding.NewEncoder(w).Encode(reply)
}

func (s *Sim) dispatch(c *call, body []byte) (any, *refusal) {
	s.data.RLock()
	defer s.data.RUnlock()
	switch c.operation {
	case GetMetricData:
		return decodeFor(s.getMetricData, c, body)
	case GetMetricStatistics:
		return decodeFor(s.getMetricStatistics, c, body)
	case ListMetrics:
		return decodeFor(s.listMetrics, c, body)
	}
	return nil, &refusal{http.StatusNotFound, "UnknownOperationException", "The simulator has no operation " + c.operation}
}

func decodeFor[In, Out any](operation func(*call, In) (Out, *refusal), c *call, body []byte) (any, *refusal) {
	var in In
	if err := cbor.Unmarshal(body, &in); err != nil {
		return nil, &refusal{http.StatusBadRequest, "SerializationException", err.Error()}
	}
	return operation(c, in)
}

// admit counts a request, waits out the latency, and checks who is calling. It verifies a
// signature's key and time, but not its hash.
func (s *Sim) admit(w http.ResponseWriter, r *http.Request, operation string) (*call, *refusal) {
	var key, region string
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		key, region = scope[1], scope[2]
	}
	sts := operation == AssumeRole || operation == AssumeRoleWithWebIdentity

	s.mu.Lock()
	s.calls[operation]++
	c := &call{operation: operation, faults: s.faults, region: region, linked: s.linked}
	caller, temporary := s.sessions[key]
	if !sts && s.faults.ThrottleNext > 0 {
		s.faults.ThrottleNext--
	}
	s.mu.Unlock()

	if c.faults.Latency > 0 {
		select {
		case <-time.After(c.faults.Latency):
		case <-r.Context().Done():
		}
	}
	c.now, c.caller = s.Now(), caller
	if !temporary {
		c.caller = session{account: Account, arn: "arn:aws:iam::" + Account + ":user/test"}
	}
	w.Header().Set("Date", c.now.Format(http.TimeFormat))

	const stamp = "20060102T150405Z"
	signed, _ := time.Parse(stamp, r.Header.Get("X-Amz-Date"))
	switch {
	case operation == AssumeRoleWithWebIdentity:
	case key == "":
		return c, &refusal{http.StatusForbidden, "MissingAuthenticationToken", "Request is missing Authentication Token"}
	case c.now.Sub(signed).Abs() > 15*time.Minute:
		return c, &refusal{http.StatusForbidden, "SignatureDoesNotMatch", fmt.Sprintf("Signature expired: %s is too far from %s", signed.Format(stamp), c.now.Format(stamp))}
	case c.faults.ExpiredCredentials || (temporary && !c.now.Before(caller.expires)):
		return c, &refusal{http.StatusForbidden, "ExpiredToken", "The security token included in the request is expired"}
	}
	switch {
	case slices.Contains(c.faults.Denied, operation) && sts:
		return c, c.denied("sts")
	case slices.Contains(c.faults.Denied, operation):
		return c, c.denied("cloudwatch")
	case sts:
	case c.faults.Throttled || c.faults.ThrottleNext > 0:
		return c, &refusal{http.StatusBadRequest, "Throttling", "Rate exceeded"}
	case c.faults.Unavailable:
		return c, &refusal{http.StatusInternalServerError, "InternalFailure", "The request failed because of an unknown error"}
	}
	return c, nil
}

func (c *call) denied(service string) *refusal {
	return &refusal{http.StatusForbidden, "AccessDenied", fmt.Sprintf("User: %s is not authorized to perform: %s:%s", c.caller.arn, service, c.operation)}
}
