package doctor

import (
	"fmt"
	"path"
	"strings"

	"github.com/plumbline/plumbline/adapter/tools/hpaclient"
)

// checkCA finds a controller that writes another adapter's CA into an APIService, as one that was
// left behind by a take-over does. That is a problem once kube-apiserver distrusts the adapter.
func checkCA(api hpaclient.API) (f finding, found bool) {
	untrusted := api.Reason == hpaclient.UntrustedCertificate
	key, source, injected := strings.Cut(api.CAInjection, "=")
	// A Certificate of another namespace is likely a leftover, unless its CA is in force already and is trusted.
	pending := strings.Contains(source, "/") && path.Dir(source) != path.Dir(api.Service) && !strings.Contains(api.CAWriter, "cainjector")
	switch {
	case strings.Contains(api.CAWriter, "keda") && !strings.Contains(api.Service, "keda"):
		f.Message = fmt.Sprintf("KEDA's operator writes its own CA into APIService %s, which leads to %s", api.Name(), api.Owner())
		f.Fix = "uninstall KEDA, or set certificates.operator.apiServicePatching.enabled=false in its chart; then install or sync the adapter again"
	case injected && (untrusted || pending):
		f.Message = fmt.Sprintf("the annotation %s has a controller write that CA into APIService %s, which leads to %s",
			api.CAInjection, api.Name(), api.Owner())
		f.Fix = fmt.Sprintf("if an earlier adapter left it, run kubectl annotate apiservice %s %s- and then install or sync the adapter again", api.Name(), key)
	default:
		return f, false
	}
	if f.Code, f.Severity = caOverwritten, warning; untrusted {
		f.Severity = problem
	}
	return f, true
}
