package kubemetricsadapter

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/backends"
	"github.com/plumbline/plumbline/backends/message"
	"github.com/plumbline/plumbline/config"
)

// spread lets HPAs that share a metric name read different servers, although a metric has one
// backend. It returns nil if all read home. A tenants block holds for a whole metric, so where one is
// involved, the routes that lead elsewhere get a problem instead.
func spread(routes []route, home *config.Backend) *config.Variation {
	others := map[string]backends.Settings{}
	for i, r := range routes {
		switch {
		case r.Problem != "" || r.backend == home:
		case r.backend.Tenants != nil || home.Tenants != nil:
			routes[i].Problem = fmt.Sprintf("an older HPA reads a metric of this name from backend %s, and under a tenants block one name has one server; rename the metric", message.Quote(home.Name))
		default:
			others[r.backend.Name], routes[i].away = r.backend.Settings, true
		}
	}
	if len(others) == 0 {
		return nil
	}
	return &config.Variation{
		Name:  strings.Join(slices.Sorted(maps.Keys(others)), "/"),
		Apply: func(settings backends.Settings) backends.Settings { return &severalServers{settings, others} },
	}
}

// severalServers has tags so that a change to any server changes the backend's digest.
type severalServers struct {
	Home   backends.Settings            `yaml:"home"`
	Others map[string]backends.Settings `yaml:"others"`
}

func (s *severalServers) Validate() []backends.Problem { return s.Home.Validate() }

func (s *severalServers) Address() string { return s.Home.Address() + " and others" }

func (s *severalServers) Open(env backends.Env) backends.Backend {
	b := severalBackends{home: s.Home.Open(env), others: map[string]backends.Backend{}}
	for name, settings := range s.Others {
		b.others[name] = settings.Open(env)
	}
	return b
}

type severalBackends struct {
	home   backends.Backend
	others map[string]backends.Backend
}

func (b severalBackends) Fetch(ctx context.Context, query backends.Query, options backends.FetchOptions) (backends.Reading, error) {
	backend := b.home
	if q, ok := query.(addressed); ok {
		backend, query = b.others[q.server], q.Query
	}
	reading, err := backend.Fetch(ctx, query, options)
	if err == nil {
		return reading, nil
	}
	// One server's outage must not fail the queries of the others.
	failure := *backends.AsError(err)
	failure.Unreachable = false
	return reading, &failure
}

func (b severalBackends) Close() {
	b.home.Close()
	for _, other := range b.others {
		other.Close()
	}
}

// addressed is a query for one of the servers other than home.
type addressed struct {
	backends.Query
	server string
}

func (q addressed) Key() string { return q.server + "\x00" + q.Query.Key() }

func via(server string, resolve resolver) resolver {
	return func(request backends.Request) (backends.Query, error) {
		query, err := resolve(request)
		if err != nil {
			return nil, err
		}
		return addressed{query, server}, nil
	}
}
