package main

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/supervisor"
)

var cniPlugins = []string{"bridge", "host-local", "loopback", "portmap"}

// StartFlannel gives pods a bridge, and leaves on the machine what flannel leaves. No traffic crosses between nodes.
func (standIn) StartFlannel(n *supervisor.Node) {
	host.MakeDirs(n.Path("data/cni"))
	for _, plugin := range cniPlugins {
		host.Link(n.Path("data/current/bin", plugin), n.Path("data/cni", plugin))
	}
	go func() {
		var node kube.Node
		cli.Retry("Waiting for node "+n.Identity.Name+" to be assigned a pod range", func() error {
			if err := n.API.Get(kube.Nodes+"/"+n.Identity.Name, &node); err != nil || len(node.Spec.PodCIDRs) > 0 {
				return err
			}
			return errors.New("pod cidr not assigned")
		})
		writeNetwork(n, node.Spec.PodCIDRs)
	}()
	if n.Settings["flannel-backend"] == "vxlan" && !host.Exists("/sys/class/net/flannel.1") {
		if err := run(nil, "ip", strings.Fields("link add flannel.1 type vxlan id 1 dstport 8472 nolearning")...); err != nil {
			cli.Warn("Failed to create flannel.1: %v", err)
		}
	}
	host.AddChain("filter", "FORWARD", "FLANNEL-FWD")
	host.AddChain("nat", "POSTROUTING", "FLANNEL-POSTRTG")
	host.AddChain("nat", "POSTROUTING", "CNI-HOSTPORT-MASQ")
}

func writeNetwork(n *supervisor.Node, cidrs []string) {
	var ranges [][]kube.Object
	for _, cidr := range cidrs {
		ranges = append(ranges, []kube.Object{{"subnet": cidr}})
	}
	subnet := netip.MustParsePrefix(cidrs[0])
	host.Write("/run/flannel/subnet.env", fmt.Appendf(nil, "FLANNEL_NETWORK=%s\nFLANNEL_SUBNET=%s/%d\nFLANNEL_MTU=1450\nFLANNEL_IPMASQ=true\n",
		n.Settings.List("cluster-cidr")[0], subnet.Addr().Next(), subnet.Bits()), 0o644)
	bridge := kube.Object{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipam": kube.Object{"type": "host-local", "ranges": ranges}}
	portmap := kube.Object{"type": "portmap", "capabilities": kube.Object{"portMappings": true}}
	config := kube.Object{"name": "cbr0", "cniVersion": "1.0.0", "plugins": []kube.Object{bridge, portmap}}
	host.Write(n.Path("agent/etc/cni/net.d/10-flannel.conflist"), kube.JSON(config), 0o644)
}
