// Package cwsim simulates Amazon CloudWatch, and the part of STS that hands out credentials.
//
// It speaks the SDK's own wire protocols, and keeps the habits that make CloudWatch hard to read: a
// wrong name, unit or dimension set looks like an idle metric, buckets count from StartTime and are
// visible while they fill, metric math takes a missing point for 0, and one bad query fails its
// whole call. It follows AWS's documentation, and has not been compared with AWS itself.
//
//	sim := cwsim.New()
//	sim.Generate(cwsim.Metric{Namespace: "App", Name: "Backlog", Unit: "Count"}, cwsim.Constant(42))
//	server := httptest.NewServer(sim) // or memnet.Serve, under testing/synctest
//	cwsim.Setenv(t, server.URL)
package cwsim

import (
	"slices"
	"sync"
	"time"
)

// The operations, as Calls and Faults name them.
const (
	GetMetricData             = "GetMetricData"
	GetMetricStatistics       = "GetMetricStatistics"
	ListMetrics               = "ListMetrics"
	AssumeRole                = "AssumeRole"
	AssumeRoleWithWebIdentity = "AssumeRoleWithWebIdentity"
)

// The account of a caller that has assumed no role, and the region that Env sets.
const (
	Account = "111111111111"
	Region  = "eu-central-1"
)

// Sim is an http.Handler. It starts no goroutine, and is safe for concurrent use.
type Sim struct {
	data   sync.RWMutex
	series map[string][]*series
	// ordered has every series, in the order of their creation.
	ordered []*series

	mu       sync.Mutex
	offset   time.Duration
	faults   Faults
	calls    map[string]int
	billed   int
	linked   []string
	roles    map[string]Role
	sessions map[string]session
}

// New returns a CloudWatch without metrics.
func New() *Sim {
	return &Sim{series: map[string][]*series{}, calls: map[string]int{}, roles: map[string]Role{}, sessions: map[string]session{}}
}

// Faults is what goes wrong. The zero value is health.
type Faults struct {
	// Latency passes before each reply.
	Latency time.Duration
	// Throttled refuses every CloudWatch call, and ThrottleNext only so many.
	Throttled    bool
	ThrottleNext int
	// Unavailable answers every CloudWatch call with an internal error.
	Unavailable bool
	// Denied lists the operations that the caller has no permission for.
	Denied []string
	// ExpiredCredentials refuses all credentials as expired. See also ExpireSessions.
	ExpiredCredentials bool
	// Malformed lists metric names whose query fails its whole call with a ValidationError, which
	// points at the query unless Vague is set.
	Malformed []string
	Vague     bool
	// Status and Message are put on the results of GetMetricData: all of them, or only those of
	// the metric named Only. A Message is a code, such as MaxMetricsExceeded.
	Status, Message, Only string
	// CallMessage is put on each reply of GetMetricData as a whole.
	CallMessage string
	// PageSize is the most datapoints, or listed metrics, in one reply.
	PageSize int
}

// SetFaults replaces the faults.
func (s *Sim) SetFaults(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
}

// SetClockOffset puts the simulator's clock ahead of the process's, or behind it.
func (s *Sim) SetClockOffset(offset time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offset = offset
}

// Now is the time on the simulator's clock.
func (s *Sim) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Add(s.offset).UTC()
}

// Link makes Account a monitoring account, which may read these accounts' metrics by AccountId.
func (s *Sim) Link(accounts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.linked = append(s.linked, accounts...)
}

// Calls counts the requests for some operations, or for all, whether or not they succeeded.
func (s *Sim) Calls(operations ...string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for operation, calls := range s.calls {
		if len(operations) == 0 || slices.Contains(operations, operation) {
			n += calls
		}
	}
	return n
}

// Billed counts the metrics that successful GetMetricData calls have read.
func (s *Sim) Billed() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.billed
}

// ResetCounts sets Calls and Billed back to zero.
func (s *Sim) ResetCounts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.calls)
	s.billed = 0
}

// Env returns the variables that point the SDK, STS included, at a simulator, with dummy keys, and
// keep it from the files of the user and from instance metadata.
func Env(url string) map[string]string {
	return map[string]string{
		"AWS_EC2_METADATA_DISABLED":              "true",
		"AWS_ACCESS_KEY_ID":                      "AKIADUMMY",
		"AWS_SECRET_ACCESS_KEY":                  "dummy-secret",
		"AWS_REGION":                             Region,
		"AWS_ENDPOINT_URL":                       url,
		"AWS_ENDPOINT_URL_CLOUDWATCH":            url,
		"AWS_ENDPOINT_URL_STS":                   url,
		"AWS_CONFIG_FILE":                        "/dev/null",
		"AWS_SHARED_CREDENTIALS_FILE":            "/dev/null",
		"AWS_SESSION_TOKEN":                      "",
		"AWS_PROFILE":                            "",
		"AWS_CA_BUNDLE":                          "",
		"AWS_ROLE_ARN":                           "",
		"AWS_WEB_IDENTITY_TOKEN_FILE":            "",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI":     "",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "",
	}
}

// Setenv sets Env for the length of a test.
func Setenv(tb interface{ Setenv(key, value string) }, url string) {
	for key, value := range Env(url) {
		tb.Setenv(key, value)
	}
}
