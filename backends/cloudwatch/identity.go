package cloudwatch

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	sdk "github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/plumbline/plumbline/backends"
)

const (
	// sessionName is fixed, since AWS quotes it in denials, whose text must not change.
	sessionName = "plumbline"
	// credentialsPause is the least time between two attempts to mend the credentials.
	credentialsPause = 5 * time.Second
)

// session is the SDK, set up from the environment and a backend's settings.
type session struct {
	api         *sdk.Client
	credentials aws.CredentialsProvider
	// region is empty if neither the settings nor the environment name one.
	region string
	opened time.Time
}

// authenticate returns a session with valid credentials. Its error is a *backends.Error.
func (c *client) authenticate(ctx context.Context, region string) (*session, error) {
	s, err := c.open(ctx, region)
	if err != nil {
		return nil, err
	}
	if region == "" && s.region == "" {
		return nil, errNoRegion
	}
	// Giving up before the fetch does lets the error name the credentials, not CloudWatch.
	bounded, cancel := context.WithTimeout(ctx, c.settings.timeout()*4/5)
	defer cancel()
	if _, err := s.credentials.Retrieve(bounded); err != nil {
		if ctx.Err() != nil {
			return nil, c.timedOut()
		}
		failure := c.noCredentials(err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refused, c.refusedAt = failure, time.Now()
		return nil, failure
	}
	return s, nil
}

var errNoRegion = backends.Errorf(backends.InvalidConfig, "set region in the backend's cloudwatch block, or AWS_REGION", "the CloudWatch backend has no region")

func (c *client) open(ctx context.Context, region string) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refused != nil && time.Since(c.refusedAt) < credentialsPause {
		return nil, c.refused
	}
	if c.session != nil {
		return c.session, nil
	}
	cfg, err := c.loadConfig(ctx, c.settings.Region)
	home := cfg.Region
	if err == nil && home == "" {
		if region == "" {
			return nil, errNoRegion
		}
		// STS needs some region, and any will do.
		cfg, err = c.loadConfig(ctx, region)
	}
	if err != nil {
		c.refused, c.refusedAt = c.noCredentials(err), time.Now()
		return nil, c.refused
	}
	if c.settings.RoleARN != "" {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), c.settings.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName, o.ExternalID = sessionName, optional(c.settings.ExternalID)
		}), refreshEarly)
	}
	if built, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok && c.transport.current.Load() == nil {
		pooled := built.GetTransport() // with the environment's proxy and CA bundle
		pooled.DisableKeepAlives, pooled.MaxIdleConnsPerHost = false, 2*maxCalls
		c.transport.current.Store(pooled)
	}
	api := sdk.NewFromConfig(cfg, func(o *sdk.Options) {
		o.HTTPClient, o.Retryer, o.RetryMaxAttempts = &c.transport, newRetryer(), 0
		o.BaseEndpoint = cmp.Or(optional(c.settings.Endpoint), o.BaseEndpoint)
	})
	c.session = &session{api: api, credentials: cfg.Credentials, region: home, opened: time.Now()}
	return c.session, nil
}

// loadConfig reads the environment and the shared files. It touches no network.
func (c *client) loadConfig(ctx context.Context, region string) (aws.Config, error) {
	timeout := c.settings.timeout()
	// This client fetches credentials, which is too rare to keep a connection for.
	httpClient := awshttp.NewBuildableClient().WithTimeout(timeout).WithTransportOptions(func(t *http.Transport) {
		t.DialContext, t.DisableKeepAlives = dialer(c.env, timeout*3/5), true
	})
	return config.LoadDefaultConfig(ctx,
		config.WithRegion(region),
		config.WithHTTPClient(httpClient),
		config.WithLogger(logging.Nop{}),
		config.WithRetryer(newRetryer),
		// The mode "auto" would ask instance metadata for the region.
		config.WithDefaultsMode(aws.DefaultsModeLegacy),
		config.WithCredentialsCacheOptions(refreshEarly),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName)
		}),
	)
}

func refreshEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 2 * time.Minute }

// discard forgets a session whose credentials AWS has refused, so that the next call reads the
// environment, files and STS again. It reports whether the next call gets another session.
func (c *client) discard(s *session) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == s && time.Since(s.opened) >= credentialsPause {
		c.session = nil
	}
	return c.session != s
}

// newRetryer tries once more after a reset, a server error or a skewed clock. Throttling is left to
// the backoff, which slows every call and not just one.
func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff, o.RateLimiter = 2, 200*time.Millisecond, ratelimit.None
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			if _, undialled := errors.AsType[*dialError](err); undialled || throttled(err) {
				return aws.FalseTernary
			}
			return aws.UnknownTernary
		})}, o.Retryables...)
	})
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
