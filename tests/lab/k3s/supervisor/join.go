package supervisor

import (
	"net"
	"slices"
	"strings"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
)

type memberList struct {
	Members []Member `json:"members"`
}

// Self is this server as an etcd member, without its ID.
func (s *Server) Self() Member {
	return Member{
		Name:       host.Remember(s.EtcdDir()+"/name", s.Identity.Name+"-"+host.RandomHex(8)),
		PeerURLs:   []string{peerURL(s.Identity.IPs[0])},
		ClientURLs: []string{"https://" + net.JoinHostPort(s.Identity.IPs[0], "2379")},
	}
}

func peerURL(ip string) string { return "https://" + net.JoinHostPort(ip, "2380") }

func (m Member) Same(other Member) bool { return m.Name == other.Name && m.SameAddress(other) }

func (m Member) SameAddress(other Member) bool { return slices.Equal(m.PeerURLs, other.PeerURLs) }

func (s *Server) tombstone() string { return s.EtcdDir() + "/tombstone" }

// Removed ends a server whose member has left the cluster.
func (s *Server) Removed() {
	host.Write(s.tombstone(), nil, 0o600)
	cli.Shutdown("This node has been removed from the cluster - please restart k3s to rejoin the cluster")
}

// fetchBootstrap takes the CAs from a running server, once the token and the critical flags agree.
func (s *Server) fetchBootstrap(url string) *kube.Client {
	requireHTTPS(url)
	client, _, err := s.token.connect(url, "server")
	if err != nil {
		cli.Fatal("%s: failed to validate token: %v", preparing, err)
	}
	asAgent := client
	asAgent.User, asAgent.Password = "node", s.passwords(s.token.password)["node"]
	var cluster Settings
	if err := asAgent.Get("/v1-k3s/config", &cluster); kube.Is(err, 401) {
		cli.Warn("Skipping cluster configuration validation: %v", err)
	} else if err != nil {
		cli.Fatal("%s: failed to validate server configuration: %v", preparing, err)
	} else {
		s.Settings.requireSame(cluster)
	}
	var files bootstrap
	if err := client.Get("/v1-k3s/server-bootstrap", &files); err != nil {
		cli.Fatal("%s: %s/v1-k3s/server-bootstrap: %v", preparing, client.URL, err)
	}
	s.reconcile(files)
	return &client
}

// enrol adds this server to the cluster as a learner, and returns all the members.
func (s *Server) enrol(through *kube.Client) []Member {
	if through == nil {
		return nil
	}
	self := s.Self()
	var list memberList
	cli.Retry("Waiting for other members to finish joining etcd cluster", func() error {
		list = memberList{}
		if err := through.Get("/db/info", &list); err != nil {
			return err
		}
		for _, member := range list.Members {
			if member.Same(self) || member.Name == "" && member.SameAddress(self) {
				return nil
			}
			if end := strings.LastIndex(member.Name, "-"); end > 0 && member.Name[:end] == s.Identity.Name {
				cli.Fatal("etcd cluster join failed: duplicate node name found, please use a unique name for this node")
			}
		}
		list = memberList{}
		err := through.Post("/db/members", self, &list)
		if err != nil && strings.Contains(err.Error(), "already exists") {
			cli.Fatal("etcd cluster join failed: %v", err)
		}
		return err
	})
	return list.Members
}
