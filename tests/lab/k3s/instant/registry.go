package main

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/supervisor"
)

const (
	bootstrapKey = "/bootstrap"
	membersKey   = "/members/"
)

var (
	errNoQuorum  = errors.New("etcdserver: no leader")
	errUnhealthy = errors.New("etcdserver: unhealthy cluster")
)

type member = supervisor.Member

// registry stands where etcd would. Every server holds all of it, and passes its changes to the others.
type registry struct {
	journal
	server  *supervisor.Server
	self    member
	peers   kube.Client
	synced  atomic.Bool
	silent  sync.Map // when a peer's URL last timed out
	writing sync.Mutex
}

func (*registry) DataFile(dir string) string { return dir + "/member/wal/registry.wal" }

func (r *registry) Start(members []member) {
	file := r.server.StateDB()
	if r.server.Embedded {
		file, r.self = r.DataFile(r.server.EtcdDir()), r.server.Self()
	}
	host.MakeDirs(filepath.Dir(file))
	r.open(file)
	if r.server.Embedded {
		for _, m := range members {
			r.merge(entries{membersKey + m.Name: {1, kube.JSON(m)}})
		}
		if len(r.list(membersKey)) == 0 {
			r.self.ID = rand.Uint64()
			r.merge(change(membersKey+r.self.Name, kube.JSON(r.self)))
		}
		r.servePeers()
		cli.Retry("Failed to test etcd connection", r.catchUp)
	}
	r.synced.Store(true)
	for _, m := range r.members() {
		if m.Same(r.self) && m.IsLearner {
			m.IsLearner = false
			r.put(membersKey+m.Name, kube.JSON(m))
		}
	}
}

func change(key string, value []byte) entries { return entries{key: {time.Now().UnixNano(), value}} }

func (r *registry) members() (all []member) {
	for _, text := range r.list(membersKey) {
		var m member
		cli.Check(json.Unmarshal(text, &m))
		all = append(all, m)
	}
	return all
}

func (r *registry) Members() ([]member, error) { return r.members(), nil }
func (r *registry) Bootstrap() ([]byte, error) { return r.get(bootstrapKey), nil }
func (r *registry) Healthy(m member) bool      { return r.probe(m) }

func (r *registry) SaveBootstrap(sealed []byte) error {
	r.put(bootstrapKey, sealed)
	return nil
}

func (r *registry) Ready() error {
	_, err := r.leader()
	return err
}

func (r *registry) Leads() bool {
	leader, err := r.leader()
	return err == nil && leader.Name == r.self.Name
}

// leader is the first voter that answers, provided that most of them do.
func (r *registry) leader() (member, error) {
	if !r.synced.Load() {
		return member{}, errNoQuorum
	}
	if !r.server.Embedded {
		return r.self, nil
	}
	voters := slices.DeleteFunc(r.members(), func(m member) bool { return m.IsLearner })
	if live := answering(voters, r.probe); 2*len(live) > len(voters) {
		return live[0], nil
	}
	return member{}, errNoQuorum
}

func (r *registry) AddLearner(joiner member) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	members := r.members()
	if len(answering(members, r.probe)) < len(members) {
		return errUnhealthy
	}
	if slices.ContainsFunc(members, joiner.SameAddress) {
		return errors.New("etcdserver: Peer URLs already exists")
	}
	joiner.ID, joiner.IsLearner = rand.Uint64(), true
	r.put(membersKey+joiner.Name, kube.JSON(joiner))
	return nil
}

func (r *registry) Remove(leaver member) error {
	staying := slices.DeleteFunc(r.members(), leaver.Same)
	if 2*len(answering(staying, r.probe)) <= len(staying) {
		return errUnhealthy
	}
	r.put(membersKey+leaver.Name, nil)
	r.leaveIfRemoved()
	return nil
}

func (r *registry) leaveIfRemoved() {
	if r.get(membersKey+r.self.Name) == nil {
		r.server.Removed()
	}
}

func (r *registry) Snapshot(file string) error { return os.WriteFile(file, r.all().line(), 0o600) }

func (*registry) BootstrapIn(snapshot string) ([]byte, error) {
	all, err := readEntries(snapshot)
	return all[bootstrapKey].Value, err
}

func (r *registry) Restore(snapshot string) {
	all := cli.Must(readEntries(snapshot))
	maps.DeleteFunc(all, func(key string, _ entry) bool { return strings.HasPrefix(key, membersKey) })
	host.Write(r.DataFile(r.server.EtcdDir()), all.line(), 0o600)
}
