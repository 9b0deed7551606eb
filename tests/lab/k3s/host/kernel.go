package host

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"k3slab/cli"
)

var kubeletSysctls = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

func setSysctl(key, value string) error {
	if Text("/proc/sys/"+key) == value {
		return nil
	}
	cli.Info("Set sysctl '%s' to %s", key, value)
	return os.WriteFile("/proc/sys/"+key, []byte(value+"\n"), 0o644)
}

// ConfigureKernel loads modules and sets sysctls as k3s does at every start. Failures are only logged.
func ConfigureKernel(o *cli.Options, ipv6 bool) {
	for _, module := range []string{"overlay", "nf_conntrack", "br_netfilter", "iptable_nat", "iptable_filter"} {
		if !Exists("/sys/module/"+module) && Exists("/lib/modules") {
			if err := exec.Command("modprobe", module).Run(); err != nil {
				cli.Warn("Failed to load kernel module %s with modprobe", module)
			}
		}
	}
	sysctls := conntrackSysctls(o)
	keys := "net/ipv4/conf/all/forwarding net/ipv4/conf/default/forwarding net/bridge/bridge-nf-call-iptables"
	if ipv6 {
		keys += " net/ipv6/conf/all/forwarding net/ipv6/conf/default/forwarding net/bridge/bridge-nf-call-ip6tables"
		keys += " net/core/devconf_inherit_init_net"
	}
	for _, key := range strings.Fields(keys) {
		sysctls[key] = 1
	}
	for key, value := range sysctls {
		if value == 0 {
			continue
		}
		if err := setSysctl(key, strconv.Itoa(value)); err != nil {
			cli.Error("Failed to set sysctl: %v", err)
		}
	}
}

// conntrackSysctls follows kube-proxy's settings, where zero means "leave it alone".
func conntrackSysctls(o *cli.Options) map[string]int {
	number := func(key, fallback string) int {
		return cli.Must(strconv.Atoi(o.ComponentValue("kube-proxy-arg", key, fallback)))
	}
	seconds := func(key, fallback string) int {
		return int(cli.Must(time.ParseDuration(o.ComponentValue("kube-proxy-arg", key, fallback))).Seconds())
	}
	limit := number("conntrack-max-per-core", "32768") * runtime.NumCPU()
	if limit > 0 {
		limit = max(limit, number("conntrack-min", "131072"))
	}
	return map[string]int{
		"net/netfilter/nf_conntrack_max":                     limit,
		"net/netfilter/nf_conntrack_tcp_timeout_established": seconds("conntrack-tcp-timeout-established", "24h"),
		"net/netfilter/nf_conntrack_tcp_timeout_close_wait":  seconds("conntrack-tcp-timeout-close-wait", "1h"),
	}
}

// RequireKubeletHost fails where k3s's kubelet would. The lab's own kubelet is more forgiving, or absent.
func RequireKubeletHost(o *cli.Options) {
	gated := strings.Contains(strings.Join(o.List("kubelet-arg"), ","), "KubeletInUserNamespace=true")
	forgiving := gated && !strings.HasSuffix(Text("/proc/self/uid_map"), "4294967295")
	if _, err := os.Stat("/dev/kmsg"); err != nil && !forgiving {
		cli.Shutdown("kubelet exited: failed to run Kubelet: failed to create kubelet: open /dev/kmsg: no such file or directory")
	}
	for key, value := range kubeletSysctls {
		if actual := Text("/proc/sys/" + key); actual != value && o.Bool("protect-kernel-defaults") {
			cli.Shutdown("Failed to start ContainerManager: invalid kernel flag: %s, expected value: %s, actual value: %s", key, value, actual)
		}
		if err := setSysctl(key, value); err != nil && !forgiving {
			cli.Shutdown("Failed to start ContainerManager: %v", err)
		}
	}
}

// AddChain leaves an iptables chain and a jump to it, like those of kube-proxy, flannel and the CNI plugins.
func AddChain(table, from, chain string) {
	if exec.Command("iptables", "-w", "-t", table, "-N", chain).Run() == nil {
		exec.Command("iptables", "-w", "-t", table, "-A", from, "-j", chain).Run()
	}
}
