package supervisor

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"k3slab/kube"
	"k3slab/pki"
)

// proxy hands requests to the API server, vouching for a client certificate as a Kubernetes front proxy does.
func (s *Server) proxy() http.Handler {
	anonymous := s.forwarder(&tls.Config{RootCAs: pki.Pool(s.CA("server-ca"))})
	vouching := s.forwarder(kube.Mutual(s.CA("server-ca"), pki.Load(s.TLS("client-auth-proxy"))))
	clients := x509.VerifyOptions{Roots: pki.Pool(s.CA("client-ca")), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name := range r.Header {
			if strings.HasPrefix(name, "X-Remote-") {
				r.Header.Del(name)
			}
		}
		if chain := r.TLS.PeerCertificates; len(chain) > 0 {
			if _, err := chain[0].Verify(clients); err == nil {
				r.Header.Set("X-Remote-User", chain[0].Subject.CommonName)
				r.Header["X-Remote-Group"] = chain[0].Subject.Organization
				vouching.ServeHTTP(w, r)
				return
			}
		}
		anonymous.ServeHTTP(w, r)
	})
}

func (s *Server) forwarder(config *tls.Config) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: s.APIAddress()})
	proxy.Transport, proxy.ErrorLog = kube.Transport(config), log.New(io.Discard, "", 0)
	proxy.ErrorHandler = func(w http.ResponseWriter, r *http.Request, _ error) {
		kube.Handler(func(*http.Request) (any, error) { return nil, errNotReady }).ServeHTTP(w, r)
	}
	return proxy
}
