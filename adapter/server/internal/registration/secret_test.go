package registration

import (
	"bytes"
	"crypto/x509"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

const host = "plumbline.plumbline.svc"

func renew(t *testing.T, k keys, trusted []byte) keys {
	t.Helper()
	renewed, err := k.renewed(host, trusted)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := renewed.renewed(host, trusted); !maps.EqualFunc(again, renewed, bytes.Equal) {
		t.Fatal("a second replica would write the Secret again")
	}
	if !trusts(renewed, renewed) {
		t.Fatal("the certificate is not valid under ca.crt")
	}
	return renewed
}

// trusts reports whether a client with one Secret's ca.crt accepts a server with the other's pair.
func trusts(client, server keys) bool {
	roots, err := certutil.NewPoolFromBytes(client[caCerts])
	leaf := server.leaf(currentCert, currentKey, host)
	if err != nil || leaf == nil {
		return false
	}
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
	return err == nil
}

func TestRenewalNeverBreaksAClientOrReplicaThatIsOneStepBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before, replaced := renew(t, nil, nil), 0
		for range 55 {
			time.Sleep(lifetime / 20)
			after := renew(t, before, nil)
			if !trusts(before, after) || !trusts(after, before) {
				t.Fatalf("at %s, the Secret does not agree with its last version", time.Now())
			}
			if !bytes.Equal(before[currentKey], after[currentKey]) {
				replaced++
			}
			before = after
		}
		if authorities, _ := certutil.ParseCertsPEM(before[caCerts]); replaced != 3 || len(authorities) > 2 {
			t.Errorf("in 27 years the key was replaced %d times, and %d CAs have gathered", replaced, len(authorities))
		}
	})
}

func TestAnUnusableCertificateIsReplacedAtOnce(t *testing.T) {
	for name, spoil := range map[string]func(keys){
		"emptied":            func(k keys) { clear(k) },
		"without its key":    func(k keys) { delete(k, currentKey) },
		"cut short":          func(k keys) { k[currentCert], k[caCerts] = k[currentCert][:100], k[caCerts][:100] },
		"expired while down": func(keys) { time.Sleep(lifetime) },
		"for another Service": func(k keys) {
			k[currentCert], k[currentKey], _ = certutil.GenerateSelfSignedCertKey("other.plumbline.svc", nil, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				spoilt := renew(t, nil, nil)
				spoil(spoilt)
				if bytes.Equal(renew(t, spoilt, nil)[currentCert], spoilt[currentCert]) {
					t.Error("it was kept")
				}
			})
		})
	}
}

func TestWhatTheAPIServicesTrustedStaysTrustedForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := renew(t, nil, nil)
		fresh := renew(t, nil, old[caCerts])
		time.Sleep(overlap - time.Second)
		if fresh = renew(t, fresh, fresh[caCerts]); !trusts(fresh, old) {
			t.Error("the old pods are not trusted during a rollout")
		}
		time.Sleep(time.Second)
		if fresh = renew(t, fresh, fresh[caCerts]); trusts(fresh, old) {
			t.Error("the old key is trusted for good")
		}
	})
}
