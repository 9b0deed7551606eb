package main

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strings"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/supervisor"
)

var cniPlugins = []string{"bridge", "host-local", "loopback", "portmap"}

const (
	flannelPrefix = "flannel.alpha.coreos.com/"
	vxlanLink     = "flannel.1"
	vxlanOverhead = 50
)

// lease is what a Node's annotations tell the others about its end of the pod network.
type lease struct {
	subnet        netip.Prefix
	publicIP, mac string
}

type vxlanData struct {
	VNI     int
	VtepMAC string
}

// StartFlannel gives pods a bridge, and carries their IPv4 traffic to other nodes by VXLAN or by plain routes.
func (standIn) StartFlannel(n *supervisor.Node) {
	host.MakeDirs(n.Path("data/cni"))
	for _, plugin := range cniPlugins {
		host.Link(n.Path("data/current/bin", plugin), n.Path("data/cni", plugin))
	}
	host.AddChain("nat", "POSTROUTING", "CNI-HOSTPORT-MASQ")
	link := flannelInterface(n)
	go func() {
		var node kube.Node
		cli.Retry("Waiting for node "+n.Identity.Name+" to be assigned a pod range", func() error {
			if err := n.API.Get(kube.Nodes+"/"+n.Identity.Name, &node); err != nil || len(node.Spec.PodCIDRs) > 0 {
				return err
			}
			return errors.New("pod cidr not assigned")
		})
		subnet, hasIPv4 := firstIPv4(node.Spec.PodCIDRs)
		if !hasIPv4 {
			writeNetwork(n, node.Spec.PodCIDRs, link.MTU)
			return
		}
		mtu := announce(n, node, link, subnet)
		writeRules(n, subnet)
		writeNetwork(n, node.Spec.PodCIDRs, mtu)
		followLeases(n, link)
	}()
}

// flannelInterface never looks at node-ip, and neither does flannel.
func flannelInterface(n *supervisor.Node) *net.Interface {
	name := n.String("flannel-iface")
	if name == "" {
		name = host.DefaultInterface()
	}
	if name == "" {
		cli.Shutdown("flannel exited: failed to find the interface: failed to get default interface: Unable to find default route")
	}
	link, err := net.InterfaceByName(name)
	if err != nil {
		cli.Fatal("Error: unable to find interface %s: %v", name, err)
	}
	return link
}

func firstIPv4(cidrs []string) (netip.Prefix, bool) {
	for _, cidr := range cidrs {
		if prefix, err := netip.ParsePrefix(cidr); err == nil && prefix.Addr().Is4() {
			return prefix, true
		}
	}
	return netip.Prefix{}, false
}

// announce sets up this node's end, publishes it, and returns the MTU that is left for pods.
func announce(n *supervisor.Node, node kube.Node, link *net.Interface, subnet netip.Prefix) int {
	address, backend, mtu := host.InterfaceAddress(link.Name), n.Settings["flannel-backend"], link.MTU
	cli.Info("The interface %s with ipv4 address %s will be used by flannel", link.Name, address)
	publicIP, data := address, "null"
	if external := n.Split("node-external-ip"); n.Settings["flannel-external-ip"] == "true" && len(external) > 0 {
		publicIP = external[0]
	}
	if backend == "vxlan" {
		mtu -= vxlanOverhead
		data = string(kube.JSON(vxlanData{1, createVXLAN(link, address, subnet, mtu, leaseOf(node).mac)}))
	}
	annotations := kube.Object{
		flannelPrefix + "backend-type": backend, flannelPrefix + "backend-data": data,
		flannelPrefix + "public-ip": publicIP, flannelPrefix + "kube-subnet-manager": "true",
	}
	cli.Retry("Failed to acquire flannel's lease", func() error {
		return n.API.Patch(node.Path(), kube.Object{"metadata": kube.Object{"annotations": annotations}})
	})
	return mtu
}

func ip(format string, args ...any) error {
	return run(nil, "ip", strings.Fields(fmt.Sprintf(format, args...))...)
}

// createVXLAN keeps a device that is still right, so that a restart drops no traffic. It returns the device's MAC.
func createVXLAN(link *net.Interface, address string, subnet netip.Prefix, mtu int, formerMAC string) string {
	ends := fmt.Sprintf("local %s dev %s ", address, link.Name)
	shown, _ := exec.Command("ip", "-details", "link", "show", vxlanLink).Output()
	var err error
	if !strings.Contains(string(shown), ends) {
		ip("link delete %s", vxlanLink)
		if formerMAC == "" {
			formerMAC = net.HardwareAddr(cli.Must(hex.DecodeString("02" + host.RandomHex(10)))).String()
		}
		err = ip("link add %s address %s type vxlan id 1 %s dstport 8472 nolearning", vxlanLink, formerMAC, ends)
	}
	err = errors.Join(err, ip("address replace %s/32 dev %s", subnet.Addr(), vxlanLink), ip("link set %s mtu %d up", vxlanLink, mtu))
	if err != nil {
		cli.Shutdown("flannel exited: failed to register flannel network: %v", err)
	}
	return host.Text("/sys/class/net/" + vxlanLink + "/address")
}

func leaseOf(node kube.Node) lease {
	var data vxlanData
	json.Unmarshal([]byte(node.Metadata.Annotations[flannelPrefix+"backend-data"]), &data)
	subnet, _ := firstIPv4(node.Spec.PodCIDRs)
	return lease{subnet, node.Metadata.Annotations[flannelPrefix+"public-ip"], data.VtepMAC}
}

// followLeases acts only when a lease changes. Like flannel, it does not mend what someone else has broken.
func followLeases(n *supervisor.Node, link *net.Interface) {
	known := map[string]lease{}
	kube.Watch(n.API, kube.Nodes, func(node kube.Node, deleted bool) {
		name, next := node.Metadata.Name, leaseOf(node)
		if deleted || next.publicIP == "" || !next.subnet.IsValid() {
			next = lease{}
		}
		if name == n.Identity.Name || known[name] == next {
			return
		}
		if former := known[name]; former.subnet.IsValid() {
			route(n, link, former, "delete")
		}
		if known[name] = next; next.subnet.IsValid() {
			if err := route(n, link, next, "replace"); err != nil {
				cli.Error("Failed to add the route to %s: %v", next.subnet, err)
			}
		}
	})
}

func route(n *supervisor.Node, link *net.Interface, to lease, verb string) error {
	switch gateway := to.subnet.Addr(); n.Settings["flannel-backend"] {
	case "vxlan":
		return errors.Join(
			ip("neighbour %s %s lladdr %s dev %s nud permanent", verb, gateway, to.mac, vxlanLink),
			run(nil, "bridge", "fdb", verb, to.mac, "dev", vxlanLink, "dst", to.publicIP, "self", "permanent"),
			ip("route %s %s via %s dev %s onlink", verb, to.subnet, gateway, vxlanLink),
		)
	case "host-gw":
		return ip("route %s %s via %s dev %s", verb, to.subnet, to.publicIP, link.Name)
	}
	return nil
}

// writeRules lets pod traffic be forwarded, and masquerades what leaves the pod network.
func writeRules(n *supervisor.Node, subnet netip.Prefix) {
	if !hasIptables() {
		return
	}
	host.AddChain("filter", "FORWARD", "FLANNEL-FWD")
	host.AddChain("nat", "POSTROUTING", "FLANNEL-POSTRTG")
	network, _ := firstIPv4(n.Settings.List("cluster-cidr"))
	rules := fmt.Sprintf(`*filter
:FLANNEL-FWD -
-A FLANNEL-FWD -s %[1]s -j ACCEPT
-A FLANNEL-FWD -d %[1]s -j ACCEPT
COMMIT
*nat
:FLANNEL-POSTRTG -
-A FLANNEL-POSTRTG -m mark --mark 0x4000/0x4000 -j RETURN
-A FLANNEL-POSTRTG -s %[1]s -d %[1]s -j RETURN
-A FLANNEL-POSTRTG ! -s %[1]s -d %[2]s -j RETURN
-A FLANNEL-POSTRTG -s %[1]s ! -d 224.0.0.0/4 -j MASQUERADE
-A FLANNEL-POSTRTG ! -s %[1]s -d %[1]s -j MASQUERADE
COMMIT
`, network, subnet)
	if err := run(strings.NewReader(rules), "iptables-restore", "--noflush", "-w"); err != nil {
		cli.Error("Failed to ensure iptables rules: %v", err)
	}
}

func writeNetwork(n *supervisor.Node, cidrs []string, mtu int) {
	var ranges [][]kube.Object
	for _, cidr := range cidrs {
		ranges = append(ranges, []kube.Object{{"subnet": cidr}})
	}
	subnet := netip.MustParsePrefix(cidrs[0])
	host.Write("/run/flannel/subnet.env", fmt.Appendf(nil, "FLANNEL_NETWORK=%s\nFLANNEL_SUBNET=%s/%d\nFLANNEL_MTU=%d\nFLANNEL_IPMASQ=true\n",
		n.Settings.List("cluster-cidr")[0], subnet.Addr().Next(), subnet.Bits(), mtu), 0o644)
	bridge := kube.Object{
		"type": "bridge", "bridge": "cni0", "mtu": mtu, "isDefaultGateway": true, "hairpinMode": true, "forceAddress": true,
		"ipam": kube.Object{"type": "host-local", "ranges": ranges},
	}
	portmap := kube.Object{"type": "portmap", "capabilities": kube.Object{"portMappings": true}}
	config := kube.Object{"name": "cbr0", "cniVersion": "1.0.0", "plugins": []kube.Object{bridge, portmap}}
	host.Write(n.Path("agent/etc/cni/net.d/10-flannel.conflist"), kube.JSON(config), 0o644)
}
