package supervisor

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/pki"
)

const masters = "system:masters"

func localHosts(node host.Identity) []string {
	return append([]string{"localhost", "127.0.0.1", "::1", node.Name}, node.IPs...)
}

func (s *Server) servingHosts() []string {
	service := []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + s.Settings["cluster-domain"]}
	return slices.Concat(localHosts(s.Identity), service, s.Settings.addresses("service-cidr", 1),
		s.Split("tls-san"), s.Split("node-external-ip"), s.Split("advertise-address"), s.Split("bind-address"))
}

func (s *Server) issueCertificates() {
	for authority, leaves := range map[string]map[string]pki.Subject{
		"server-ca":         {"serving-kube-apiserver": {Name: "kube-apiserver", Hosts: s.servingHosts()}},
		"request-header-ca": {"client-auth-proxy": {Name: "system:auth-proxy"}},
		"client-ca": {
			"client-admin":          {Name: "system:admin", Group: masters},
			"client-supervisor":     {Name: "system:k3s-supervisor", Group: masters},
			"client-kube-apiserver": {Name: "system:apiserver", Group: masters},
			"client-controller":     {Name: "system:kube-controller-manager", Group: masters},
			"client-scheduler":      {Name: "system:kube-scheduler"},
		},
		"etcd/peer-ca": {"etcd/peer-server-client": {Name: "etcd-peer", Hosts: localHosts(s.Identity)}},
		"etcd/server-ca": {
			"etcd/server-client": {Name: "etcd-server", Hosts: localHosts(s.Identity)},
			"etcd/client":        {Name: "etcd-client"},
		},
	} {
		ca := pki.Load(s.TLS(authority))
		for base, subject := range leaves {
			ca.Ensure(s.TLS(base), subject)
		}
	}
}

// credentials are what a node gets afresh at every start, by file name.
type credentials struct {
	ServerCA, ClientCA []byte
	Leaves             map[string]pki.Pair
}

func (s *Server) issueCredentials(node host.Identity) credentials {
	server, client := pki.Load(s.TLS("server-ca")), pki.Load(s.TLS("client-ca"))
	return credentials{server.Cert, client.Cert, map[string]pki.Pair{
		"serving-kubelet":       server.Issue(pki.Subject{Name: node.Name, Hosts: localHosts(node)}),
		"client-kubelet":        client.Issue(pki.Subject{Name: "system:node:" + node.Name, Group: "system:nodes"}),
		"client-kube-proxy":     client.Issue(pki.Subject{Name: "system:kube-proxy"}),
		"client-k3s-controller": client.Issue(pki.Subject{Name: "system:k3s-controller", Group: masters}),
	}}
}

// leaves lists this machine's leaf certificates, without their extension.
func leaves(o *cli.Options) (bases []string) {
	for _, dir := range []string{"server/tls", "server/tls/etcd", "agent"} {
		for _, file := range cli.Must(filepath.Glob(o.Path(dir, "*.crt"))) {
			if !strings.HasSuffix(file, "-ca.crt") {
				bases = append(bases, strings.TrimSuffix(file, ".crt"))
			}
		}
	}
	return bases
}

func rotateCertificatesCommand(args []string) {
	o := cli.Parse("certificate", args, cli.Flags{String: "config data-dir"})
	role := "agent"
	if host.Exists(o.Path("server")) {
		role = "server"
	}
	backup := o.Path(role, fmt.Sprintf("tls-%d", time.Now().Unix()))
	cli.Check(os.MkdirAll(backup, 0o700))
	for _, base := range leaves(o) {
		for _, file := range []string{base + ".crt", base + ".key"} {
			cli.Check(os.Rename(file, filepath.Join(backup, filepath.Base(file))))
		}
	}
	cli.Info("Successfully backed up certificates to %s, please restart k3s server or agent to rotate certificates", backup)
}

func checkCertificatesCommand(args []string) {
	o := cli.Parse("certificate", args, cli.Flags{String: "config data-dir output"})
	var report []kube.Object
	for _, base := range leaves(o) {
		leaf := cli.Must(tls.LoadX509KeyPair(base+".crt", base+".key")).Leaf
		left, status := time.Until(leaf.NotAfter), "OK"
		if left < 0 {
			status = "EXPIRED"
		} else if left < pki.RenewalWindow {
			status = "WARNING"
		}
		report = append(report, kube.Object{
			"Filename": filepath.Base(base) + ".crt", "Subject": leaf.Subject.CommonName,
			"ExpiryTime": leaf.NotAfter, "ResidualTime": left, "Status": status,
		})
		if o.String("output") != "json" {
			cli.Info("%s.crt: certificate %s is %s, expires at %s", base, leaf.Subject, strings.ToLower(status), leaf.NotAfter.Format(time.RFC3339))
		}
	}
	if o.String("output") == "json" {
		fmt.Printf("%s\n", kube.JSON(kube.Object{"Certificates": report}))
	}
}
