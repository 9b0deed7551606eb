package supervisor

import (
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"k3slab/cli"
	"k3slab/kube"
)

const (
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
	etcdLabel         = "node-role.kubernetes.io/etcd"
	memberName        = "etcd.k3s.cattle.io/node-name"
	memberAddress     = "etcd.k3s.cattle.io/node-address"
	removeRequest     = "etcd.k3s.cattle.io/remove"
	removedName       = "etcd.k3s.cattle.io/removed-node-name"
	nodeFinalizer     = "wrangler.cattle.io/node"
	etcdFinalizer     = "wrangler.cattle.io/managed-etcd-controller"
	// InternalIP is the annotation with a node's addresses.
	InternalIP = "k3s.io/internal-ip"
)

var errLastVoter = errors.New("etcdserver: re-configuration failed due to not enough started members")

// control keeps the list of servers current. On the datastore's leader it also does the work of k3s's node controllers.
func (s *Server) control() {
	for round := 0; ; round++ {
		leads := s.store.Leads()
		if leads || round%3 == 0 {
			s.controlOnce(leads, round%5 == 0)
		}
		time.Sleep(time.Second)
	}
}

func (s *Server) controlOnce(leads, checkHealth bool) {
	var secrets kube.List[kube.Secret]
	var nodes kube.List[kube.Node]
	if leads && s.API.Get(kube.Secrets+"?fieldSelector=type%3D"+passwordType, &secrets) != nil || s.API.Get(kube.Nodes, &nodes) != nil {
		return
	}
	var addresses []string
	for _, node := range nodes.Items {
		if ip, _, _ := strings.Cut(node.Metadata.Annotations[InternalIP], ","); node.Metadata.Labels[controlPlaneLabel] == "true" {
			addresses = append(addresses, net.JoinHostPort(ip, s.String("https-listen-port")))
		}
		if leads {
			if err := s.controlNode(node, checkHealth); err != nil {
				cli.Error("error syncing '%s': %v, requeuing", node.Metadata.Name, err)
			}
		}
	}
	s.addresses.set(addresses)
	s.sweepPasswords(secrets.Items, nodes.Items)
}

func (s *Server) controlNode(node kube.Node, checkHealth bool) error {
	meta := node.Metadata
	isMember := s.Embedded && meta.Labels[etcdLabel] == "true"
	_, wasRemoved := meta.Annotations[removedName]
	switch {
	case meta.DeletionTimestamp != nil:
		if isMember && !wasRemoved {
			if err := s.removeMember(node); err != nil {
				return err
			}
		}
		others := slices.DeleteFunc(meta.Finalizers, func(name string) bool { return name == nodeFinalizer || name == etcdFinalizer })
		return s.API.Patch(node.Path(), kube.Object{"metadata": kube.Object{"finalizers": others, "resourceVersion": meta.ResourceVersion}})
	case isMember && meta.Annotations[removeRequest] == "true":
		annotations := kube.Object{removeRequest: nil}
		if err := s.removeMember(node); err == nil {
			annotations = kube.Object{removeRequest: nil, memberName: nil, memberAddress: nil, removedName: meta.Annotations[memberName]}
		} else if err != errLastVoter {
			return err
		}
		return s.API.Patch(node.Path(), kube.Object{"metadata": kube.Object{"annotations": annotations}})
	case isMember && checkHealth:
		return s.reportMember(node)
	}
	return nil
}

// findMember is the member that both of a Node's annotations name, if there is one, and the number of other voters.
func (s *Server) findMember(node kube.Node) (found *Member, otherVoters int, err error) {
	annotations := node.Metadata.Annotations
	named := Member{Name: annotations[memberName], PeerURLs: []string{peerURL(annotations[memberAddress])}}
	members, err := s.store.Members()
	for _, member := range members {
		if member.Same(named) {
			found = &member
		} else if !member.IsLearner {
			otherVoters++
		}
	}
	return found, otherVoters, err
}

func (s *Server) removeMember(node kube.Node) error {
	member, otherVoters, err := s.findMember(node)
	if member == nil {
		return err
	}
	if otherVoters == 0 {
		return errLastVoter
	}
	cli.Info("Removing name=%s id=%d address=%s from etcd", member.Name, member.ID, node.Metadata.Annotations[memberAddress])
	return s.store.Remove(*member)
}

func (s *Server) reportMember(node kube.Node) error {
	member, _, err := s.findMember(node)
	switch {
	case err != nil:
		return err
	case member == nil:
		return s.API.SetCondition(node, "EtcdIsVoter", "False", "NotAMember", "Node is not a member of the etcd cluster")
	case member.IsLearner:
		return s.API.SetCondition(node, "EtcdIsVoter", "False", "MemberIsLearner", "Node has not been promoted to voting member of the etcd cluster")
	case !s.store.Healthy(*member):
		return s.API.SetCondition(node, "EtcdIsVoter", "False", "Unhealthy", "Node is unhealthy")
	}
	return s.API.SetCondition(node, "EtcdIsVoter", "True", "MemberNotLearner", "Node is a voting member of the etcd cluster")
}
