package debug

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/plumbline/plumbline/adapter"
	"github.com/plumbline/plumbline/adapter/internal/plot"
)

// Listen serves Handler at a loopback address, such as 127.0.0.1:8080 or :8080, until the returned
// server is closed. It asks for no token: reaching a pod's loopback takes the right to port-forward.
func Listen(address string, engine *adapter.Engine) (*http.Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address; write it as 127.0.0.1:8080", address)
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("%s is not a loopback address, and the page asks for no token; use 127.0.0.1 and kubectl port-forward", host)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	server := &http.Server{Addr: listener.Addr().String(), Handler: Handler(engine), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // It returns only once the server is closed.
	return server, nil
}

// Handler serves the JSON and the page.
//
// It refuses a Host that is not loopback. Otherwise any web site that the user has open could point
// its own name at 127.0.0.1, and read the page through their port-forward.
func Handler(engine *adapter.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(QueriesPath, Queries(engine))
	mux.Handle("/{$}", page(engine))
	mux.Handle("/style.css", asset("text/css", style+plot.CSS))
	mux.Handle("/page.js", asset("text/javascript", script))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]")
		}
		if !isLoopback(host) {
			http.Error(w, "the Host must be localhost or a loopback address", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}

func readOnly(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this endpoint is read-only", http.StatusMethodNotAllowed)
			return
		}
		next(w, r)
	})
}
