package registration

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

const (
	// lifetime is that of the certificate that the chart generates.
	lifetime = 3650 * 24 * time.Hour
	// overlap is how long a replaced certificate stays trusted, for the pods that still serve it.
	overlap = time.Hour
)

// The keys of the Secret. A certificate is followed by the CA that signed it, whose key is not kept.
const (
	currentCert = corev1.TLSCertKey
	currentKey  = corev1.TLSPrivateKeyKey
	// currentSince is when the current certificate came into use.
	currentSince = "tls.since"
	// The next certificate is trusted long before it is served.
	nextCert = "next.crt"
	nextKey  = "next.key"
	// caCerts is what clients should trust.
	caCerts = "ca.crt"
)

// keys is the content of the Secret.
type keys map[string][]byte

// syncSecret reads the Secret, and renews what is due. Of replicas that do so at once, the first
// one wins, and the others read what it wrote.
func (r *registrar) syncSecret(ctx context.Context, trusted []byte) error {
	secrets := r.client.CoreV1().Secrets(r.own.Namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := secrets.Get(ctx, r.secret, metav1.GetOptions{})
		if err != nil {
			return err
		}
		renewed, err := keys(secret.Data).renewed(r.own.Name+"."+r.own.Namespace+".svc", trusted)
		if err != nil {
			return err
		}
		if !maps.EqualFunc(renewed, secret.Data, bytes.Equal) {
			secret.Data = renewed
			if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
				return err
			}
			klog.InfoS("Wrote the serving certificate", "secret", klog.KObj(secret))
		}
		r.keys = renewed
		return nil
	})
	if err != nil {
		return fmt.Errorf("keeping the certificate in the Secret %s/%s: %w", r.own.Namespace, r.secret, err)
	}
	return nil
}

// renewed returns the keys as they should be now. The next certificate is made once two thirds of
// the current one's life have passed, and replaces it halfway through the rest. Where there is no
// usable one, pods may still serve a certificate that the APIServices trust, so trusted is kept too.
func (k keys) renewed(host string, trusted []byte) (keys, error) {
	now, out := time.Now(), keys{}
	maps.Copy(out, k)
	current, next := out.leaf(currentCert, currentKey, host), out.leaf(nextCert, nextKey, host)

	if next == nil && (current == nil || current.NotAfter.Sub(now) < current.NotAfter.Sub(current.NotBefore)/3) {
		var err error
		out[nextCert], out[nextKey], err = certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: host, MaxAge: lifetime})
		if err != nil {
			return nil, fmt.Errorf("making a certificate: %w", err)
		}
		next = out.leaf(nextCert, nextKey, host)
	}
	if current == nil {
		out[caCerts] = slices.Concat(out[caCerts], []byte("\n"), trusted)
	}
	if current == nil || next != nil && now.Sub(next.NotBefore) > current.NotAfter.Sub(now) {
		out[currentCert], out[currentKey], out[currentSince] = out[nextCert], out[nextKey], []byte(now.UTC().Format(time.RFC3339))
		next = nil
	}
	if next == nil {
		delete(out, nextCert)
		delete(out, nextKey)
	}

	authorities := slices.Concat(authorityOf(out[currentCert]), authorityOf(out[nextCert]))
	if since, _ := time.Parse(time.RFC3339, string(out[currentSince])); now.Sub(since) < overlap {
		// What cannot be parsed has never been trusted.
		earlier, _ := certutil.ParseCertsPEM(out[caCerts])
		for _, ca := range earlier {
			if !slices.ContainsFunc(authorities, ca.Equal) {
				authorities = append(authorities, ca)
			}
		}
	}
	var err error
	out[caCerts], err = certutil.EncodeCertificates(authorities...)
	return out, err
}

// leaf returns a certificate if it can be served: it has its key, names the host and has not expired.
func (k keys) leaf(cert, key, host string) *x509.Certificate {
	pair, err := tls.X509KeyPair(k[cert], k[key])
	if err != nil || pair.Leaf.VerifyHostname(host) != nil || time.Now().After(pair.Leaf.NotAfter) {
		return nil
	}
	return pair.Leaf
}

// authorityOf returns the last certificate of a chain, or none if there is no chain.
func authorityOf(chain []byte) []*x509.Certificate {
	certificates, _ := certutil.ParseCertsPEM(chain)
	return certificates[max(len(certificates)-1, 0):]
}
