package supervisor

import (
	"archive/zip"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k3slab/cli"
	"k3slab/host"
)

func (s *Server) resetFlag() string { return s.Path("server/db/reset-flag") }

// reset is --cluster-reset: this server becomes the only member, with its own data or a snapshot's, and exits.
func (s *Server) reset() {
	snapshot := s.String("cluster-reset-restore-path")
	s.refuseBadReset(snapshot)
	cli.Check(os.Chdir(s.Path("server")))
	// A running server holds the port, and that is what stops a reset beside it.
	defer cli.Must(net.Listen("tcp", ":"+s.String("https-listen-port"))).Close()
	s.Embedded = true
	old := fmt.Sprintf("%s-old-%d", s.EtcdDir(), time.Now().Unix())
	before, after := s.store.DataFile(s.EtcdDir()), s.store.DataFile(old)
	if snapshot != "" {
		before = decompress(s.fetch(snapshot))
		after = before
	}
	files := s.unseal(cli.Must(s.store.BootstrapIn(before)))
	if host.Exists(s.EtcdDir()) {
		cli.Check(os.Rename(s.EtcdDir(), old))
		cli.Info("Pre-restore etcd database moved to %s", old)
	}
	s.store.Restore(after)
	s.writeBootstrap(files)
	s.writeTokens(s.token.password)
	host.Write(s.resetFlag(), nil, 0o600)
	cli.Shutdown("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now. " +
		"Backup and delete ${datadir}/server/db on each peer etcd server and rejoin the nodes")
}

func (s *Server) refuseBadReset(snapshot string) {
	switch {
	case s.String("server") != "":
		cli.Fatal("Error: cannot perform cluster-reset while server URL is set - remove server from configuration before resetting")
	case s.String("token") == "" && !host.Exists(s.Path("server/token")):
		cli.Fatal("Error: %s does not exist, please pass --token to complete the restoration", s.Path("server/token"))
	case snapshot == "" && host.Exists(s.resetFlag()):
		cli.Fatal("Error: Managed etcd cluster membership was previously reset, please remove the cluster-reset flag and start k3s normally. "+
			"If you need to perform another cluster reset, you must first manually delete the file at %s", s.resetFlag())
	}
}

// fetch gives the snapshot's path. With S3 switched on, what was given is an object's name.
func (s *Server) fetch(snapshot string) string {
	if s.Bool("etcd-s3") {
		b, err := openBucket(s.Options)
		if err != nil {
			cli.Fatal("Error: failed to initialize S3 client: %v", err)
		}
		host.MakeDirs(s.Path("server/db/snapshots"))
		name := snapshot
		snapshot = filepath.Join(s.snapshotDir(), name)
		if err := b.download(name, snapshot); err != nil {
			cli.Fatal("Error: failed to download snapshot from S3: %v", err)
		}
	}
	if !host.Exists(snapshot) {
		cli.Fatal("Error: etcd: snapshot path does not exist: %s", snapshot)
	}
	return snapshot
}

func decompress(snapshot string) string {
	plain, zipped := strings.CutSuffix(snapshot, ".zip")
	if zipped {
		archive := cli.Must(zip.OpenReader(snapshot))
		defer archive.Close()
		for _, file := range archive.File {
			host.Write(plain, cli.Must(io.ReadAll(cli.Must(file.Open()))), 0o600)
		}
	}
	return plain
}
