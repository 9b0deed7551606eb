package supervisor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k3slab/cli"
	"k3slab/host"
)

// Settings are the effective cluster-wide flags. Agents take them from a server, and a joining server must match them.
type Settings map[string]string

func readSettings(o *cli.Options, node host.Identity) Settings {
	settings := Settings{"cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16"}
	if isIPv6(node.IPs[0]) {
		settings = Settings{"cluster-cidr": "fd00:42::/56", "service-cidr": "fd00:43::/112"}
	}
	for _, name := range []string{"cluster-cidr", "service-cidr", "cluster-dns"} {
		if values := o.Split(name); len(values) > 0 {
			settings[name] = strings.Join(values, ",")
		}
	}
	settings.addresses("cluster-cidr", 0)
	if dns := settings.addresses("service-cidr", 10); settings["cluster-dns"] == "" {
		settings["cluster-dns"] = strings.Join(dns, ",")
	}
	for _, ip := range settings.List("cluster-dns") {
		if _, err := netip.ParseAddr(ip); err != nil {
			cli.Fatal("Error: invalid cluster-dns address %s", ip)
		}
	}
	for _, name := range strings.Fields("cluster-domain flannel-backend egress-selector-mode secrets-encryption-provider") {
		settings[name] = o.String(name)
	}
	for _, name := range strings.Fields(`flannel-ipv6-masq flannel-external-ip disable-cloud-controller disable-helm-controller
		disable-network-policy secrets-encryption embedded-registry supervisor-metrics disable-kube-proxy`) {
		settings[name] = fmt.Sprint(o.Bool(name))
	}
	settings["disable-service-lb"] = fmt.Sprint(slices.Contains(o.Split("disable"), "servicelb"))
	if !slices.Contains([]string{"none", "vxlan", "host-gw", "wireguard-native"}, settings["flannel-backend"]) {
		cli.Fatal("Error: Cannot configure unknown flannel backend '%s'", settings["flannel-backend"])
	}
	return settings
}

func isIPv6(address string) bool { return strings.Contains(address, ":") }

func (s Settings) List(name string) []string { return strings.Split(s[name], ",") }

// addresses is the nth address of each range in a setting.
func (s Settings) addresses(name string, n int) (all []string) {
	for _, cidr := range s.List(name) {
		prefix, err := netip.ParsePrefix(cidr)
		if err != nil {
			cli.Fatal("Error: invalid %s %s: %v", name, cidr, err)
		}
		address := prefix.Masked().Addr()
		for range n {
			address = address.Next()
		}
		all = append(all, address.String())
	}
	return all
}

func (s Settings) requireSame(cluster Settings) {
	matches := true
	for name, value := range s {
		if cluster[name] != value && name != "disable-kube-proxy" {
			cli.Warn("critical configuration mismatched: %s", name)
			matches = false
		}
	}
	if !matches {
		cli.Fatal("%s: failed to validate server configuration: critical configuration value mismatch between servers", preparing)
	}
}

func (s Settings) requireFamilies(ips []string) {
	for _, cidr := range s.List("cluster-cidr") {
		if !slices.ContainsFunc(ips, func(ip string) bool { return isIPv6(ip) == isIPv6(cidr) }) {
			cli.Fatal("Error: cluster-cidr: %v and node-ip: %v, must share the same IP version (IPv4, IPv6 or dual-stack)", s.List("cluster-cidr"), ips)
		}
	}
}
