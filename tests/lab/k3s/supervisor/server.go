package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/pki"
)

const preparing = "Error: preparing server: failed to bootstrap cluster data"

type Server struct {
	*cli.Options
	Identity host.Identity
	Settings Settings
	Embedded bool // etcd rather than SQLite
	External bool // datastore-endpoint, which counts only without etcd data
	API      kube.Client

	store         Datastore
	token         token
	agentPassword string
	ready         atomic.Bool
	snapshotting  sync.Mutex
	addresses     watchedList
}

func (s *Server) TLS(name string) string { return s.Path("server/tls", name) }
func (s *Server) CA(name string) []byte  { return host.Read(s.TLS(name + ".crt")) }
func (s *Server) EtcdDir() string        { return s.Path("server/db/etcd") }
func (s *Server) StateDB() string        { return s.Path("server/db/state.db") }
func (s *Server) HasEtcdData() bool      { return host.Exists(s.EtcdDir() + "/member/wal") }

// APIAddress is where Kubernetes listens, behind the supervisor's port.
func (s *Server) APIAddress() string {
	return fmt.Sprintf("127.0.0.1:%d", cli.Must(strconv.Atoi(s.String("https-listen-port")))+1)
}

func runServer(kind Kind, o *cli.Options) {
	s := newServer(kind, o)
	if o.Bool("cluster-reset") {
		s.reset()
	}
	os.Remove(s.resetFlag())
	joinThrough := s.chooseDatastore()
	cli.Check(s.token.checkCA(s.CA("server-ca")))
	s.issueCertificates()
	s.API = kube.NewClient("https://"+s.APIAddress(), kube.Mutual(s.CA("server-ca"), pki.Load(s.TLS("client-supervisor"))))
	s.listen()
	s.writeKubeconfig()

	giveUp := time.AfterFunc(15*time.Minute, func() { cli.Shutdown("failed to wait for API server to become ready") })
	if !s.External {
		s.store.Start(s.enrol(joinThrough))
	}
	cli.Retry("Failed to test etcd connection", s.testDatastore)
	s.syncBootstrap()
	s.writeTokens(s.token.password)
	kind.StartAPI(s)
	cli.Retry("Waiting for API server to become available", func() error { return s.API.Get("/readyz", nil) })
	giveUp.Stop()
	kind.StartControllers(s)
	s.ready.Store(true)
	go s.control()
	go s.scheduleSnapshots()
	cli.Info("k3s is up and running")
	host.NotifySystemd()
	if !o.Bool("disable-agent") {
		s.runOwnNode(kind)
	}
}

func newServer(kind Kind, o *cli.Options) *Server {
	for _, name := range []string{"disable-etcd", "disable-apiserver", "rootless"} {
		if value := o.String(name); value != "" && value != "false" {
			cli.Fatal("Error: the lab's k3s does not support %s", name)
		}
	}
	if o.String("cluster-reset-restore-path") != "" && !o.Bool("cluster-reset") {
		cli.Fatal("Error: invalid flag use; --cluster-reset required with --cluster-reset-restore-path")
	}
	s := &Server{Options: o, Identity: host.Identify(o)}
	s.Settings = readSettings(o, s.Identity)
	s.token = cli.Must(parseToken(cmp.Or(o.Secret("token"), host.Text(o.Path("server/token")), host.RandomHex(32))))
	if text := o.Secret("agent-token"); text != "" {
		s.agentPassword = cli.Must(parseToken(text)).password
	}
	for _, dir := range []string{"db", "tls", "cred", "manifests"} {
		cli.Check(os.MkdirAll(o.Path("server", dir), 0o700))
	}
	s.External = o.String("datastore-endpoint") != "" && !s.HasEtcdData()
	if s.External && o.Bool("cluster-reset") {
		cli.Fatal("Error: the lab's k3s does not support cluster-reset with datastore-endpoint")
	}
	s.store = kind.Datastore(s)
	return s
}

// chooseDatastore decides between an external one, resuming, joining, founding and SQLite, and puts the CAs on disk.
// It returns the server to join through, if any.
func (s *Server) chooseDatastore() *kube.Client {
	if s.External {
		s.openExternal()
		return nil
	}
	url, hasToken := s.String("server"), s.Secret("token") != ""
	if host.Exists(s.tombstone()) {
		if url == "" {
			cli.Fatal("%s: tombstone file has been detected but --server is empty: backup and delete ${datadir}/server/db to create a new cluster, or set --server to rejoin the cluster", preparing)
		}
		cli.Info("tombstone file has been detected, removing ${datadir}/server/db to rejoin the cluster")
		cli.Check(os.Rename(s.EtcdDir(), fmt.Sprintf("%s-backup-%d", s.EtcdDir(), time.Now().Unix())))
	}
	s.Embedded = s.HasEtcdData() || s.Bool("cluster-init") || url != "" && hasToken
	switch {
	case s.HasEtcdData():
		s.recoverBootstrap(s.store.DataFile(s.EtcdDir()))
	case s.Embedded && url != "":
		if !hasToken {
			cli.Fatal("%s: token is required to join a cluster", preparing)
		}
		return s.fetchBootstrap(url)
	case host.Exists(s.StateDB()):
		s.recoverBootstrap(s.StateDB())
		if s.Embedded {
			cli.Info("Migrating content from sqlite to etcd")
			s.store.Restore(s.StateDB())
			cli.Check(os.Rename(s.StateDB(), s.StateDB()+".migrated"))
		}
	default:
		s.createBootstrap()
	}
	return nil
}

// openExternal takes the CAs from the database and asks no other server. An empty database gets those on disk, or new ones.
func (s *Server) openExternal() {
	s.store.Start(nil)
	cli.Retry("Waiting for the datastore", s.store.Ready)
	if sealed := cli.Must(s.store.Bootstrap()); sealed != nil {
		s.reconcile(s.unseal(sealed))
	} else {
		s.createBootstrap()
	}
}

func (s *Server) recoverBootstrap(dataFile string) {
	if !host.Exists(s.TLS("server-ca.crt")) {
		s.writeBootstrap(s.unseal(cli.Must(s.store.BootstrapIn(dataFile))))
	}
}

func (s *Server) testDatastore() error {
	if err := s.store.Ready(); err != nil || !s.Embedded {
		return err
	}
	members, err := s.store.Members()
	if self := s.Self(); err == nil && !slices.ContainsFunc(members, self.Same) {
		return errors.New("this server is not a member of the etcd cluster, expect: " + self.Name + "=" + self.PeerURLs[0])
	}
	return err
}

func (s *Server) writeKubeconfig() {
	url := "https://" + net.JoinHostPort(cmp.Or(s.String("bind-address"), "127.0.0.1"), s.String("https-listen-port"))
	mode := cli.Must(strconv.ParseUint(s.String("write-kubeconfig-mode"), 8, 32))
	file := s.String("write-kubeconfig")
	host.Write(file, kube.Config(url, s.CA("server-ca"), pki.Load(s.TLS("client-admin"))), os.FileMode(mode))
	if standard := "/etc/rancher/k3s/k3s.yaml"; file != standard {
		host.MakeDirs("/etc/rancher/k3s")
		host.Link(file, standard)
	}
	cli.Info("Wrote kubeconfig %s", file)
}
