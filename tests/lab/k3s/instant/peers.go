package main

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"k3slab/kube"
	"k3slab/pki"
)

// servePeers listens on etcd's peer port for the other servers.
func (r *registry) servePeers() {
	ca, identity := r.server.CA("etcd/peer-ca"), pki.Load(r.server.TLS("etcd/peer-server-client"))
	r.peers = kube.NewClient("", kube.Mutual(ca, identity))
	mux := http.NewServeMux()
	mux.Handle("/api/", kube.Handler(r.apply))
	mux.Handle("/apis/", kube.Handler(r.apply))
	mux.Handle("/name", kube.Handler(func(*http.Request) (any, error) {
		if !r.synced.Load() {
			return nil, errNoQuorum
		}
		return r.self.Name, nil
	}))
	mux.Handle("/pull", kube.WithBody(func(caller member) (any, error) {
		if _, known := r.all()[membersKey+caller.Name]; !known {
			return nil, errors.New("cluster ID mismatch")
		}
		r.silent.Delete(caller.PeerURLs[0])
		return r.all(), nil
	}))
	mux.Handle("/push", kube.WithBody(func(incoming entries) (any, error) {
		r.merge(incoming)
		go r.leaveIfRemoved()
		return nil, nil
	}))
	config := &tls.Config{Certificates: identity.TLS(), ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: pki.Pool(ca)}
	kube.Serve(net.JoinHostPort(r.server.Identity.IPs[0], "2380"), config, mux)
}

// call skips a peer that has just timed out, so that a machine that is off does not slow every request.
func (r *registry) call(peer member, path string, body, out any) bool {
	url := peer.PeerURLs[0]
	if when, found := r.silent.Load(url); found && time.Since(when.(time.Time)) < 10*time.Second {
		return false
	}
	err := r.peers.At(url).Post(path, body, out)
	if os.IsTimeout(err) {
		r.silent.Store(url, time.Now())
	}
	return err == nil
}

func (r *registry) probe(peer member) bool {
	var name string
	return peer.Name == r.self.Name || r.call(peer, "/name", nil, &name) && name == peer.Name
}

// answering asks all members at once, and keeps their order.
func answering(members []member, ask func(member) bool) (live []member) {
	answers := make([]bool, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Add(1)
		go func() {
			defer asking.Done()
			answers[i] = ask(m)
		}()
	}
	asking.Wait()
	for i, m := range members {
		if answers[i] {
			live = append(live, m)
		}
	}
	return live
}

func (r *registry) put(key string, value []byte) {
	members, changed := r.members(), change(key, value)
	r.merge(changed)
	answering(members, func(m member) bool { return m.Name != r.self.Name && r.call(m, "/push", changed, nil) })
}

// catchUp takes in what happened while this server was away, and needs a majority to be sure of it.
func (r *registry) catchUp() error {
	members := r.members()
	live := answering(members, func(m member) bool {
		var theirs entries
		answered := m.Name == r.self.Name || r.call(m, "/pull", r.self, &theirs)
		r.merge(theirs)
		return answered
	})
	r.leaveIfRemoved()
	if 2*len(live) <= len(members) {
		return errNoQuorum
	}
	return nil
}
