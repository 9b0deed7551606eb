// Package supervisor is the part of k3s that both kinds share: bootstrap, tokens, joining, port 6443 and membership.
package supervisor

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"k3slab/cli"
	"k3slab/host"
)

// Kind is what tells the stand-in from the instant k3s: the things that the supervisor runs.
type Kind interface {
	Unpack(bin string)
	Datastore(*Server) Datastore
	// StartAPI makes Kubernetes answer at the server's APIAddress.
	StartAPI(*Server)
	// StartControllers runs once the API is ready.
	StartControllers(*Server)
	// StartKubelet leads to a Node object.
	StartKubelet(*Node)
	// StartFlannel runs once the Node object exists.
	StartFlannel(*Node)
	// Tool is kubectl, crictl or ctr.
	Tool(name string, args []string)
}

// Datastore is embedded etcd, an external database or SQLite, as the server's Embedded and External say.
type Datastore interface {
	// Start resumes from the data on disk. Without any it joins these members, or founds a cluster if there are none.
	Start(members []Member)
	// Ready fails unless this member votes and has a quorum.
	Ready() error
	Leads() bool
	Healthy(Member) bool
	Members() ([]Member, error)
	AddLearner(Member) error
	Remove(Member) error
	Bootstrap() ([]byte, error)
	SaveBootstrap([]byte) error
	Snapshot(file string) error
	// DataFile is the file in an etcd directory that can be read like a snapshot.
	DataFile(dir string) string
	BootstrapIn(snapshot string) ([]byte, error)
	// Restore makes the etcd directory from a snapshot, with this server as the only member.
	Restore(snapshot string)
}

// Member is an etcd member as /db/info shows it.
type Member struct {
	ID         uint64   `json:"ID"`
	Name       string   `json:"name,omitempty"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs,omitempty"`
	IsLearner  bool     `json:"isLearner,omitempty"`
}

var tools = []string{"kubectl", "crictl", "ctr"}

func Main(kind Kind) {
	args := os.Args[1:]
	if name := filepath.Base(os.Args[0]); slices.Contains(tools, name) {
		args = append([]string{name}, args...)
	}
	if len(args) == 0 {
		args = []string{"help"}
	}
	switch command, args := args[0], args[1:]; command {
	case "--version", "-v":
		fmt.Printf("k3s version %s\ngo version %s\n", release(), runtime.Version())
	case "server":
		serve(kind, cli.Parse(command, args, cli.NodeFlags, cli.ServerOnlyFlags), runServer)
	case "agent":
		serve(kind, cli.Parse(command, args, cli.NodeFlags, cli.AgentOnlyFlags), runAgent)
	case "kubectl", "crictl", "ctr":
		if os.Geteuid() == 0 {
			o := cli.Parse(command, nil, cli.Flags{String: "data-dir", Bool: "debug"})
			host.Unpack(o, kind.Unpack)
			if o.Bool("debug") {
				cli.Debug("Running %s %v", command, append([]string{command}, args...))
			}
		}
		kind.Tool(command, args)
	default:
		runCommand(command, args)
	}
}

func release() string { return fmt.Sprintf("%s (%s)", cli.Version, host.Hash([]byte(cli.Version))[:8]) }

func serve(kind Kind, o *cli.Options, run func(Kind, *cli.Options)) {
	if os.Geteuid() != 0 {
		cli.Fatal("Error: %s must run as root", o.Args[0])
	}
	host.Unpack(o, kind.Unpack)
	forkIfLogging(o)
	cli.Info("Starting k3s %s", release())
	if cli.Broken != "" {
		cli.Fatal("Error: this release is broken on purpose and cannot start")
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	go run(kind, o)
	<-stop
	cli.Info("Shutdown request received")
	cli.Exit(0)
}

func runCommand(command string, args []string) {
	if len(args) > 0 {
		command, args = command+" "+args[0], args[1:]
	}
	run := map[string]func([]string){
		"etcd-snapshot save": saveSnapshotCommand, "etcd-snapshot ls": listSnapshotsCommand, "etcd-snapshot list": listSnapshotsCommand,
		"certificate check": checkCertificatesCommand, "certificate rotate": rotateCertificatesCommand,
		"token rotate": rotateTokenCommand,
	}[command]
	if run == nil {
		cli.Fatal("Error: the lab's k3s has no command %q", command)
	}
	run(args)
}
