package cloudwatch

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
)

const defaultTimeout = 5 * time.Second

var (
	roleARN    = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:role/[!-~]+$`)
	externalID = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)
)

var _ backends.Settings = (*Settings)(nil)

// Validate implements backends.Settings. A missing region is no problem, since the environment that
// the adapter runs in may supply it.
func (s *Settings) Validate() []backends.Problem {
	at := newPlace()
	checkRegion(at, s.Region)
	if s.RoleARN != "" && !roleARN.MatchString(s.RoleARN) {
		at.key("roleArn").problem("%s is not a role's ARN; write arn:aws:iam::123456789012:role/NAME", message.Quote(s.RoleARN))
	}
	switch {
	case s.ExternalID == "":
	case s.RoleARN == "":
		at.key("externalId").problem("externalId is only used to assume a role; add roleArn, or remove it")
	case !externalID.MatchString(s.ExternalID) || len(s.ExternalID) > 1224:
		at.key("externalId").problem("externalId must be 2 to 1224 letters, digits or characters of _+=,.@:/-")
	}
	if s.Endpoint != "" {
		u, err := url.Parse(s.Endpoint)
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
			at.key("endpoint").problem("endpoint must be an http or https URL without a user or a query, such as https://monitoring.eu-central-1.amazonaws.com")
		}
	}
	return *at.problems
}

// Address implements backends.Settings.
func (s *Settings) Address() string {
	if u, err := url.Parse(s.Endpoint); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host + u.Path
	}
	region := cmp.Or(s.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	return strings.TrimSpace("CloudWatch " + region)
}

func (s *Settings) timeout() time.Duration { return cmp.Or(time.Duration(s.Timeout), defaultTimeout) }
