package redact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode"
)

func TestQuote(t *testing.T) {
	var r Redactor
	r.Add("s3cr3t-t0ken-of-some-length", "t0ken-of-some-length-and-more", "two words", "shop", "true", "1")
	r.AddHeader("Cookie", []string{"theme=dark; session=kiwi-mango"})
	r.AddHeader("authorization", []string{"AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20260102/eu-west-1/aps/aws4_request, Signature=0"})
	r.AddHeader("Content-Type", []string{"application/json"})
	tests := []struct{ name, said, want string }{
		{"plain words stay", "true: 1 of 50000 series is application/json, 100%25 \\d", "true: 1 of 50000 series is application/json, 100%25 \\d"},
		{"so do an AWS account and a long metric name", "arn:aws:sts::123456789012:assumed-role/r/plumbline ApproximateNumberOfMessagesVisible",
			"arn:aws:sts::123456789012:assumed-role/r/plumbline ApproximateNumberOfMessagesVisible"},
		{"a secret goes, within a word too", "keykiwi-mango!", "key...!"},
		{"in any letter case", "S3CR3T-T0KEN-OF-SOME-LENGTH is wrong", "... is wrong"},
		{"cut short", "bad token s3cr3t-t0ken-of-so*** today", "bad token ... today"},
		{"a right guess at its next byte looks like a wrong one", "s3cr3t-t0ken-x s3cr3t-t0kenXx", "... ..."},
		{"secrets that overlap", "<s3cr3t-t0ken-of-some-length-and-more>", "<...>"},
		{"a space as a form writes it", "got two+words, two%20words", "got ..., ..."},
		{"a short one only as a word", "tenant shop is shopping", "tenant ... is shopping"},
		{"one cookie of several", "session kiwi-mango has ended", "session ... has ended"},
		{"an AWS key", "no key AKIDEXAMPLE in eu-west-1", "no key ... in eu-west-1"},
		{"a secret where the text is cut", strings.Repeat("a ", 125) + "s3cr3t-t0ken-of-some-length", strings.Repeat("a ", 125) + "..."},
		{"somebody else's token", "refused Bearer abc.def.ghi-jkl and eyJhbGciOiJub25lIn0.e30.x-y", "refused ... and ..."},
		{"a URL's secrets", `Get "http://me:pw@store/read?sig=1": EOF`, `Get "http://...store/read...": EOF`},
		{"request ids change", "failed (Request ID: a-1), id 123e4567-e89b-12d3-a456-426614174000", "failed , id ..."},
		{"so do ports", "read tcp 10.0.0.1:53124->10.0.0.2:9090: reset", "read tcp ...: reset"},
		{"and times", "at 2026-01-02T03:04:05.678Z (1767323045678) after 1.25s", "at ... (...) after ..."},
		{"a terminal's codes are text", "a\x1b[2Jb\nc.", "a [2Jb c"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := r.Quote(tt.said); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestRotationForgetsOnlyWhatWasSentLongestAgo(t *testing.T) {
	var r Redactor
	for i := range 2 * maxSecrets {
		r.Add("constant", fmt.Sprintf("key-%03d", i))
	}
	if got, want := r.Quote("constant key-000 key-200 key-255"), "... key-000 ... ..."; got != want || len(r.secrets) != maxSecrets {
		t.Errorf("got %q with %d secrets, want %q with %d", got, len(r.secrets), want, maxSecrets)
	}
}

func FuzzNoEncodingShowsASecret(f *testing.F) {
	for _, secret := range []string{`a/b+c=d&e`, `a%41"b\c<d>`, `&amp;\u0041%2541`, "pässwörd 1", `100%sure\`} {
		f.Add(secret)
	}
	inJSON := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted[1 : len(quoted)-1])
	}
	inASCII := func(text string) string {
		quoted := strconv.QuoteToASCII(text)
		return quoted[1 : len(quoted)-1]
	}
	f.Fuzz(func(t *testing.T, middle string) {
		secret := "kiwi" + middle + "mango"
		if len(secret) > 1000 || strings.ContainsFunc(secret, func(c rune) bool { return !unicode.IsPrint(c) || c >= unicode.ReplacementChar }) {
			t.Skip("no credential has such characters")
		}
		var r Redactor
		r.Add(secret)
		for _, encode := range []func(string) string{strings.Clone, url.QueryEscape, url.PathEscape, html.EscapeString, inJSON, inASCII} {
			if got := r.Quote("refused " + encode(secret) + " today"); got != "refused ... today" {
				t.Errorf("%q, echoed as %q, shows as %q", secret, encode(secret), got)
			}
		}
	})
}

func TestDescribe(t *testing.T) {
	_, noFile := os.ReadFile("/no/such/file")
	dialing := func(err error) error {
		return &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}, Err: err}
	}
	tests := []struct {
		err  error
		want string
	}{
		{dialing(&net.DNSError{Name: "prom", Server: "127.0.0.1:53", IsNotFound: true}), "no such host prom"},
		{dialing(&net.DNSError{Name: "prom", IsTimeout: true}), "DNS failed to resolve prom"},
		{dialing(syscall.ECONNREFUSED), "connection refused"},
		{dialing(errors.New("no route to host")), "no route to host"},
		{dialing(syscall.ECONNRESET), "the connection was cut or closed early"},
		{io.ErrUnexpectedEOF, "the connection was cut or closed early"},
		{context.DeadlineExceeded, "timed out, with no response within 5s"},
		{noFile, "cannot read /no/such/file: no such file or directory"},
		{errors.New(`malformed HTTP response "kiwi-mango"`), `malformed HTTP response "..."`},
	}
	var r Redactor
	r.Add("kiwi-mango")
	for _, tt := range tests {
		t.Run(tt.want, func(t *testing.T) {
			if got := r.Describe(&url.Error{Op: "Get", URL: "http://prom/?key=1", Err: tt.err}, 5*time.Second); got != tt.want {
				t.Errorf("got %q", got)
			}
		})
	}
}
