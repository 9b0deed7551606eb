package supervisor

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"k3slab/host"
	"k3slab/kube"
	"k3slab/pki"
)

var (
	errNotAuthorized = kube.Failure(http.StatusUnauthorized, "not authorized")
	errNotReady      = kube.Failure(http.StatusServiceUnavailable, "apiserver not ready")
	errNoEtcd        = kube.Failure(http.StatusBadRequest, "etcd datastore disabled")
)

// listen serves k3s's own paths on port 6443, and passes the rest to Kubernetes.
func (s *Server) listen() {
	fixed := func(value any) kube.Handler { return func(*http.Request) (any, error) { return value, nil } }
	forAgents := func(h kube.Handler) kube.Handler { return s.allow(s.whenReady(h), "node", "server") }
	forServers := func(h kube.Handler) kube.Handler { return s.allow(s.withEtcd(s.whenReady(h)), "server") }
	mux := http.NewServeMux()
	for pattern, handler := range map[string]kube.Handler{
		"/ping":                    fixed([]byte("pong")),
		"/cacerts":                 fixed(s.CA("server-ca")),
		"/v1-k3s/readyz":           forAgents(fixed([]byte("ok"))),
		"/v1-k3s/config":           forAgents(fixed(s.Settings)),
		"/v1-k3s/apiservers":       forAgents(kube.WithBody(s.addresses.next)),
		"/v1-k3s/credentials":      forAgents(kube.WithBody(s.admit)),
		"/v1-k3s/token":            s.allow(s.whenReady(kube.WithBody(s.rotateToken)), "server"),
		"/v1-k3s/server-bootstrap": forServers(func(*http.Request) (any, error) { return s.readBootstrap(), nil }),
		"/db/info":                 s.allow(s.withEtcd(func(*http.Request) (any, error) { return s.memberList() }), "server", "loopback"),
		"/db/members":              forServers(kube.WithBody(s.addLearner)),
		"POST /db/snapshot":        forServers(kube.WithBody(s.saveSnapshot)),
		"GET /db/snapshot":         forServers(s.listSnapshots),
	} {
		mux.Handle(pattern, handler)
	}
	mux.Handle("/", s.proxy())
	serving := pki.Load(s.TLS("server-ca")).Issue(pki.Subject{Name: "k3s", Group: "k3s", Hosts: s.servingHosts()})
	kube.Serve(":"+s.String("https-listen-port"), &tls.Config{Certificates: serving.TLS(), ClientAuth: tls.RequestClientCert}, mux)
}

func (s *Server) allow(next kube.Handler, callers ...string) kube.Handler {
	return func(r *http.Request) (any, error) {
		user, password, _ := r.BasicAuth()
		known := password != "" && s.passwords(s.token.password)[user] == password
		local := netip.MustParseAddrPort(r.RemoteAddr).Addr().IsLoopback()
		if known && slices.Contains(callers, user) || local && slices.Contains(callers, "loopback") {
			return next(r)
		}
		return nil, errNotAuthorized
	}
}

func (s *Server) whenReady(next kube.Handler) kube.Handler {
	return func(r *http.Request) (any, error) {
		if !s.ready.Load() {
			return nil, errNotReady
		}
		return next(r)
	}
}

func (s *Server) withEtcd(next kube.Handler) kube.Handler {
	return func(r *http.Request) (any, error) {
		if !s.Embedded {
			return nil, errNoEtcd
		}
		return next(r)
	}
}

// memberList needs a quorum, as it does with the etcd in k3s.
func (s *Server) memberList() (any, error) {
	if s.store.Ready() != nil {
		return nil, fmt.Errorf("failed to get etcd MemberList: context deadline exceeded")
	}
	members, err := s.store.Members()
	return memberList{members}, err
}

func (s *Server) addLearner(member Member) (any, error) {
	if err := s.store.AddLearner(member); err != nil {
		return nil, err
	}
	members, err := s.store.Members()
	return memberList{members}, err
}

func (s *Server) admit(node host.Identity) (any, error) {
	if err := s.verifyPassword(node); err != nil {
		return nil, err
	}
	s.controlOnce(false, false) // so that the agent learns of a server that has only just joined
	return s.issueCredentials(node), nil
}
