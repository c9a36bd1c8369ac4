package server

import (
	"errors"
	"net/http"

	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/server/healthz"

	"github.com/plumbline/plumbline/config"
)

// readiness is what must be loaded before a poll can get its right answer. It never depends on a
// backend: while an APIService is unavailable, no namespace in the cluster can finish deleting.
func readiness(store *config.Store, aggregator *authenticatorfactory.RequestHeaderConfig) []healthz.HealthChecker {
	checks := []healthz.HealthChecker{healthz.NamedCheck("catalog", func(*http.Request) error {
		if !store.Synced() {
			return errors.New("metric definitions are still being read from the cluster")
		}
		return nil
	})}
	if aggregator == nil {
		return checks
	}
	// The library reads this CA in the background, and until then refuses kube-apiserver's requests
	// as anonymous.
	return append(checks, healthz.NamedCheck("aggregator-ca", func(*http.Request) error {
		if _, loaded := aggregator.CAContentProvider.VerifyOptions(); !loaded {
			return errors.New("requestheader-client-ca-file has not been read from the ConfigMap " +
				"kube-system/extension-apiserver-authentication; if this lasts, check that the key is there, " +
				"and that the adapter has the role extension-apiserver-authentication-reader")
		}
		return nil
	}))
}
