package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"strings"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/supervisor"
)

// The API server and the supervisor reach their own etcd here, without TLS.
const (
	localClientURL = "http://127.0.0.1:2399"
	localPeerURL   = "http://127.0.0.1:2400"
)

type member = supervisor.Member

// etcd is the datastore, also behind what passes for SQLite.
type etcd struct {
	server *supervisor.Server
	local  kube.Client
}

func (standIn) Datastore(s *supervisor.Server) supervisor.Datastore {
	store := &etcd{s, kube.NewClient(localClientURL, nil).Within(etcdTimeout)}
	if s.External {
		return kine{store}
	}
	return store
}

func (*etcd) DataFile(dir string) string { return dir + "/member/snap/db" }

func (e *etcd) Start(members []member) {
	if !e.server.Embedded {
		e.startBehindStateDB()
		return
	}
	s, self, state := e.server, e.server.Self(), "existing"
	if members == nil {
		members, state = []member{self}, "new"
	}
	var cluster []string
	for _, m := range members {
		if m.SameAddress(self) {
			m.Name = self.Name
		}
		cluster = append(cluster, cmp.Or(m.Name, fmt.Sprint(m.ID))+"="+m.PeerURLs[0])
	}
	flags := map[string]string{
		"name": self.Name, "data-dir": s.EtcdDir(), "initial-cluster": strings.Join(cluster, ","), "initial-cluster-state": state,
		"listen-peer-urls": self.PeerURLs[0], "initial-advertise-peer-urls": self.PeerURLs[0],
		"listen-client-urls":    self.ClientURLs[0] + ",https://127.0.0.1:2379," + localClientURL,
		"advertise-client-urls": self.ClientURLs[0], "listen-metrics-urls": "http://127.0.0.1:2381",
		"heartbeat-interval": "500", "election-timeout": "5000", "pre-vote": "true", "logger": "zap", "log-level": "warn",
	}
	for prefix, files := range map[string][2]string{"": {"server-client", "server-ca"}, "peer-": {"peer-server-client", "peer-ca"}} {
		maps.Copy(flags, map[string]string{
			prefix + "cert-file": s.TLS("etcd/" + files[0] + ".crt"), prefix + "key-file": s.TLS("etcd/" + files[0] + ".key"),
			prefix + "trusted-ca-file": s.TLS("etcd/" + files[1] + ".crt"), prefix + "client-cert-auth": "true",
		})
	}
	cli.Check(os.Chmod(s.EtcdDir(), 0o700))
	process := newChild("etcd", s.Component("etcd-arg", flags)...)
	relay := process.onLine
	process.onLine = func(line string) {
		relay(line)
		if strings.Contains(line, "data-dir used by this member must be removed") {
			process.Process.Kill()
			s.Removed()
		}
	}
	process.start()
	go e.manageLearners()
}

// startAlone runs an etcd that has no peers and listens on loopback only.
func startAlone(dir string) *child {
	return newChild("etcd", "--data-dir="+dir, "--listen-client-urls="+localClientURL, "--advertise-client-urls="+localClientURL,
		"--listen-peer-urls="+localPeerURL, "--initial-advertise-peer-urls="+localPeerURL, "--initial-cluster=default="+localPeerURL,
		"--heartbeat-interval=100", "--election-timeout=500", "--backend-batch-interval=20ms", "--logger=zap", "--log-level=error").start()
}

// startBehindStateDB makes state.db the one file that counts: etcd is rebuilt from it, and then writes to it through a hard link.
func (e *etcd) startBehindStateDB() {
	dir, stateDB := e.server.Path("server/kine"), e.server.StateDB()
	cli.Check(os.RemoveAll(dir))
	if host.Exists(stateDB) {
		restore(stateDB, dir, "default", localPeerURL)
	}
	startAlone(dir)
	cli.Retry("Waiting for the datastore", e.Ready)
	os.Remove(stateDB + ".tmp")
	cli.Check(os.Link(e.DataFile(dir), stateDB+".tmp"))
	cli.Check(os.Rename(stateDB+".tmp", stateDB))
}

func restore(snapshot, dir, name, peerURL string) {
	staging := dir + ".restoring"
	cli.Check(os.RemoveAll(staging))
	cli.Check(run(nil, program("etcdctl"), "snapshot", "restore", snapshot, "--skip-hash-check", "--data-dir="+staging, "--name="+name,
		"--initial-cluster="+name+"="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster-token="+host.RandomHex(8)))
	cli.Check(os.MkdirAll(dir, 0o700))
	cli.Check(os.Rename(staging+"/member", dir+"/member"))
	cli.Check(os.Remove(staging))
}

func (e *etcd) Restore(snapshot string) {
	self := e.server.Self()
	restore(snapshot, e.server.EtcdDir(), self.Name, self.PeerURLs[0])
}

func (e *etcd) BootstrapIn(snapshot string) ([]byte, error) {
	dir := e.server.Path("server/db/etcd-tmp")
	cli.Check(os.RemoveAll(dir))
	defer os.RemoveAll(dir)
	restore(snapshot, dir, "default", localPeerURL)
	defer startAlone(dir).stop()
	cli.Retry("Waiting for the temporary etcd", e.Ready)
	return e.Bootstrap()
}

func (*etcd) Snapshot(file string) error {
	return run(nil, program("etcdctl"), "--endpoints="+localClientURL, "snapshot", "save", file)
}
