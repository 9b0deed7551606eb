package host

import (
	"cmp"
	"net"
	"os"
	"strings"

	"k3slab/cli"
)

// Identity is what a node tells a server about itself.
type Identity struct {
	Name, Password string
	IPs            []string
}

func Identify(o *cli.Options) Identity {
	node := Identity{
		Name:     strings.ToLower(cmp.Or(o.String("node-name"), cli.Must(os.Hostname()))),
		Password: Remember("/etc/rancher/node/password", RandomHex(32)+"\n"),
		IPs:      o.Split("node-ip"),
	}
	if o.Bool("with-node-id") {
		node.Name += "-" + Remember("/etc/rancher/node/id", RandomHex(8)+"\n")
	}
	if len(node.IPs) == 0 {
		node.IPs = []string{InterfaceAddress(cmp.Or(o.String("flannel-iface"), DefaultInterface()))}
	}
	for _, ip := range node.IPs {
		if net.ParseIP(ip) == nil {
			cli.Fatal("Error: invalid node-ip: invalid ip format '%s'", ip)
		}
	}
	return node
}

func DefaultInterface() string {
	for line := range strings.Lines(Text("/proc/net/route")) {
		if fields := strings.Fields(line); fields[1] == "00000000" {
			return fields[0]
		}
	}
	return ""
}

func InterfaceAddress(name string) string {
	if name == "" {
		cli.Fatal(`Error: no default routes found in "/proc/net/route" or "/proc/net/ipv6_route"`)
	}
	for _, address := range cli.Must(cli.Must(net.InterfaceByName(name)).Addrs()) {
		if ip := address.(*net.IPNet).IP; ip.IsGlobalUnicast() {
			return ip.String()
		}
	}
	cli.Fatal("Error: can't find ip for interface %s", name)
	return ""
}

// NotifySystemd ends the unit's "activating" state.
func NotifySystemd() {
	if socket := os.Getenv("NOTIFY_SOCKET"); socket != "" {
		connection := cli.Must(net.Dial("unixgram", socket))
		defer connection.Close()
		cli.Must(connection.Write([]byte("READY=1\n")))
	}
}
