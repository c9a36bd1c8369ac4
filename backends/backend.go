// Package backends is the contract between the adapter and the systems it reads.
//
// A metric's query block is compiled once into a [Template]. A request resolves that into a
// [Query], and a [Backend] answers the query with a [Reading]: facts, which the adapter judges.
// Each subpackage implements this for one kind of system.
package backends

import (
	"context"
	"net"
	"strings"
	"time"
)

// Settings is a backend's block in the configuration.
type Settings interface {
	// Validate returns every problem. It touches no network.
	Validate() []Problem
	// Open never fails and never blocks: whatever cannot be set up, such as credentials, is
	// reported by each Fetch until it can.
	Open(Env) Backend
	// Address says where queries go, without any secret.
	Address() string
}

// Backend reads one configured system. It is safe for concurrent use.
type Backend interface {
	// Fetch runs a query resolved from a template of the same package, within the backend's
	// timeout. It fails, always with an *Error, only if the backend gave no usable reply. An
	// empty, old or partial reply is a Reading that says so. Beside an error, the Reading has at most Sent.
	Fetch(context.Context, Query, FetchOptions) (Reading, error)
	// Diagnose looks for the data that an input of a reading lacks, given its index or [WholeQuery].
	// It fails as Fetch does. The adapter remembers the result, and limits how often it asks.
	Diagnose(ctx context.Context, query Query, reading Reading, input int) (Diagnosis, error)
	// Close releases idle connections and background work. Fetches under way may finish.
	Close()
}

// FetchOptions say when a query is evaluated, and how much is found out about its inputs.
type FetchOptions struct {
	// At is zero for the backend's present.
	At time.Time
	// Audit asks whether the inputs are complete, besides how old they are. That may take more calls.
	Audit bool
}

// Env is what the process lends a backend. The zero value works.
type Env struct {
	// Meter is nil if nobody counts.
	Meter Meter
	// Dial replaces the network if it is not nil.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Meter counts what one backend does.
type Meter interface {
	// Call records one call of an API operation. The reason is empty on success.
	Call(operation string, took time.Duration, reason Reason)
	// Billed records metric reads that the backend's owner pays for.
	Billed(reads int)
}

// Options is what a template needs from the rest of its metric's definition.
type Options struct {
	// MaxAge is zero for the backend's default.
	MaxAge time.Duration
	// Delay is the backend's defaults.delay, if it has one.
	Delay *time.Duration
	// CacheFor is the backend's defaults.cacheFor, if it has one.
	CacheFor *time.Duration
	// ObjectLabel names the object that each series describes. It is empty unless one reading
	// serves several objects. Several labels are joined by commas, and their values by slashes.
	ObjectLabel string
	// Tenant is nil for the administrator's own definitions.
	Tenant *Tenant
}

// Tenant confines a team's queries, and everything said about them, to the team's own data.
type Tenant struct {
	Namespace string
	// Label is forced to Namespace in every selector.
	Label string
	// Dimensions are patterns that every metric must match. In a value, * stands for any text and
	// <<namespace>> for Namespace.
	Dimensions Labels
	// Unconfined is true if the team may read whatever the administrator can. Only its costs are limited.
	Unconfined bool
}

// Template is a validated query that may still hold placeholders. It is immutable.
type Template interface {
	// Resolve fills the placeholders and applies the selector. Its error is an *Error.
	Resolve(Request) (Query, error)
	// Traits describes the template.
	Traits() Traits
}

// Traits are the facts about a template that hold for every request.
type Traits struct {
	// Text is the query as written, for people.
	Text string
	// Placeholders lists each key once, guards included.
	Placeholders []string
	// Namespaced is true if every selection of data is confined by <<namespace>> or by a tenant.
	Namespaced bool
	// NeedsNamespaces is true if Resolve fails without Request.Namespaces.
	NeedsNamespaces bool
	// MaxAge is Options.MaxAge, or the default that took its place.
	MaxAge time.Duration
	// AgeUnknown is true if nothing checks how old the samples behind a value are.
	AgeUnknown bool
	// CacheFor is the default for this query.
	CacheFor time.Duration
	// Batched is true if fetches made at the same moment share backend calls, which the backend
	// bounds by itself. Such queries are refreshed together, at each multiple of cacheFor.
	Batched bool
	// Warnings name likely mistakes that do not make the query invalid.
	Warnings []string
}

// Query is a template resolved for one request. It is immutable.
type Query interface {
	// Key is equal for two queries of a backend only if one Reading answers both.
	Key() string
	// String is the query as resolved, for people.
	String() string
}

// Problem is one mistake in the configuration. Whoever finds it gives its Path or its Line. The
// config package then places it: it sets Source, and moves the path to the start of Message.
type Problem struct {
	// Source is the place, such as "config.yaml:12".
	Source string `json:"source"`
	// Message says what is wrong and what would be right.
	Message string `json:"message"`
	// Metric is the name of the metric that it makes InvalidConfig, if there is one.
	Metric string `json:"metric,omitempty"`

	// Path leads from a block to the faulty key, such as {"inputs", "m1", "stat"}. The paths of a
	// metric's zeroIf start with "zeroIf", although that key stands beside the block.
	Path []string `json:"-"`
	// Line is 0 if it is not known.
	Line int `json:"-"`
}

// String reads "place: message".
func (p Problem) String() string { return strings.TrimPrefix(p.Source+": "+p.Message, ": ") }

// Equal reports whether two problems that have been placed are the same.
func (p Problem) Equal(other Problem) bool {
	return p.Source == other.Source && p.Message == other.Message && p.Metric == other.Metric
}
