// Package registration makes the adapter's APIServices and serving certificate, for installations
// whose manifests are rendered without a view of the cluster.
//
// Every replica does the same work. Each write names the version that it read, so they need no
// leader.
package registration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	syncPeriod  = 5 * time.Second
	syncTimeout = 30 * time.Second
)

// Options are the flags, which the Helm chart sets.
type Options struct {
	service, secret string
	roles           []string
}

// AddFlags adds the flags to a set.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.service, "service", "", "The adapter's own Service, as NAMESPACE/NAME, for --tls-secret and --register.")
	flags.StringVar(&o.secret, "tls-secret", "", "A Secret in the namespace of --service, in which the adapter keeps a certificate that it makes and renews.")
	flags.StringSliceVar(&o.roles, "register", nil, "ClusterRoles whose annotation "+annotation+" lists APIServices for the adapter to make.")
}

// Validate checks the flags against each other, and against how the server is run.
func (o *Options) Validate(standalone, hasCertificateFile bool) error {
	namespace, name, _ := strings.Cut(o.service, "/")
	switch {
	case o.secret == "" && len(o.roles) == 0:
		return nil
	case standalone:
		return errors.New("--tls-secret and --register need a cluster; leave out either them or --standalone")
	case namespace == "" || name == "":
		return fmt.Errorf("--service is %q; --tls-secret and --register need it as NAMESPACE/NAME", o.service)
	case o.secret != "" && hasCertificateFile:
		return errors.New("--tls-secret and --tls-cert-file both give the serving certificate; keep one of them")
	}
	return nil
}

// ApplyTo has the server do what the flags ask for. With --tls-secret it waits for a certificate,
// until ctx ends. No APIService is made or taken over until ready reports true.
func (o *Options) ApplyTo(ctx context.Context, server *genericapiserver.Config, kube *rest.Config, ready func() bool) error {
	if o.secret == "" && len(o.roles) == 0 {
		return nil
	}
	r := &registrar{Options: *o, applied: map[string]string{}}
	r.own.Namespace, r.own.Name, _ = strings.Cut(o.service, "/")
	var err error
	if r.client, err = kubernetes.NewForConfig(kube); err != nil {
		return fmt.Errorf("creating the Kubernetes client: %w", err)
	}
	untyped, err := dynamic.NewForConfig(kube)
	if err != nil {
		return fmt.Errorf("creating the Kubernetes client: %w", err)
	}
	r.apiServices = untyped.Resource(apiServiceResource)

	if o.secret != "" {
		server.SecureServing.Cert = &r.serving
		err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			r.syncAndLog(ctx, false)
			return r.keys != nil, nil
		})
		if err != nil {
			return fmt.Errorf("waiting for the certificate of --tls-secret: %w", err)
		}
	}
	return server.AddPostStartHook("registration", func(running genericapiserver.PostStartHookContext) error {
		go wait.UntilWithContext(running, func(ctx context.Context) { r.syncAndLog(ctx, ready()) }, syncPeriod)
		return nil
	})
}

// registrar is used by one goroutine at a time. Only serving is shared with the server.
type registrar struct {
	Options
	own         types.NamespacedName
	client      kubernetes.Interface
	apiServices dynamic.ResourceInterface
	serving     servingCertificate

	// keys is the Secret's content as last read, or nil.
	keys keys
	// applied has, by APIService, the last manifest applied, with the version that resulted.
	applied   map[string]string
	lastError string
}

func (r *registrar) syncAndLog(ctx context.Context, ready bool) {
	limited, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	switch err := r.sync(limited, ready); {
	case err == nil:
		r.lastError = ""
	case ctx.Err() == nil && err.Error() != r.lastError:
		r.lastError = err.Error()
		klog.ErrorS(err, "Registration is incomplete, and is tried again")
	}
}

// sync reads the APIServices before the Secret, so that a replica cannot replace a newer CA with an
// older one. It has them trust a certificate before it serves that certificate.
func (r *registrar) sync(ctx context.Context, ready bool) error {
	var (
		problems []error
		groups   []*group
		trusted  []byte
	)
	for _, role := range r.roles {
		g, err := r.readGroup(ctx, role)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		groups = append(groups, g)
		trusted = append(trusted, g.trustedFor(r.own)...)
	}
	if r.secret != "" {
		problems = append(problems, r.syncSecret(ctx, trusted))
		if r.keys == nil {
			return errors.Join(problems...)
		}
		defer r.serving.set(r.keys[currentCert], r.keys[currentKey])
	}
	for _, g := range groups {
		problems = append(problems, r.register(ctx, g, ready))
	}
	return errors.Join(problems...)
}
