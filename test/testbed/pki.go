package testbed

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// authority is a certificate authority that lives as long as one cluster.
type authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
	pem         []byte
}

// keyPair is a certificate and its key, as PEM.
type keyPair struct{ cert, key []byte }

func newKey() (*ecdsa.PrivateKey, error) {
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
}

func newAuthority(name string) (*authority, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: name, NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return nil, err
	}
	pem, err := cert.EncodeCertificates(certificate)
	return &authority{certificate: certificate, key: key, pem: pem}, err
}

// server issues a serving certificate for 127.0.0.1 and the given names.
func (a *authority) server(names ...string) (keyPair, error) {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: names[0]},
		DNSNames:    names,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

func (a *authority) client(user string, groups ...string) (keyPair, error) {
	return a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

func (a *authority) issue(template *x509.Certificate) (keyPair, error) {
	key, err := newKey()
	if err != nil {
		return keyPair{}, err
	}
	template.NotBefore, template.NotAfter = a.certificate.NotBefore, a.certificate.NotAfter
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return keyPair{}, err
	}
	certPEM, certErr := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	return keyPair{cert: certPEM, key: keyPEM}, errors.Join(certErr, keyErr)
}

// pki holds the authorities and keys of one control plane.
type pki struct {
	ca, frontProxyCA                        *authority
	serving, admin, controllers, frontProxy keyPair
	tokenKey                                []byte
}

const frontProxyUser = "front-proxy-client"

func newPKI() (*pki, error) {
	var p pki
	var errs [5]error
	p.ca, errs[0] = newAuthority("testbed")
	p.frontProxyCA, errs[1] = newAuthority("testbed-front-proxy")
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	p.serving, errs[0] = p.ca.server("localhost")
	p.admin, errs[1] = p.ca.client("admin", "system:masters")
	p.controllers, errs[2] = p.ca.client("system:kube-controller-manager")
	p.frontProxy, errs[3] = p.frontProxyCA.client(frontProxyUser)
	p.tokenKey, errs[4] = keyutil.MakeEllipticPrivateKeyPEM()
	return &p, errors.Join(errs[:]...)
}
