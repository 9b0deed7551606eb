// The stand-in keeps k3s's outside contract, and runs upstream etcd, Kubernetes and containerd behind it.
package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/supervisor"
)

// runtimeDir is bound into every node by the lab.
const runtimeDir = "/usr/lib/k3s-stand-in"

type standIn struct{}

func main() {
	cli.BeforeExit = stopChildren
	supervisor.Main(standIn{})
}

func program(name string) string {
	if strings.HasPrefix(name, "kube") {
		version, _, _ := strings.Cut(cli.Version, "+")
		return filepath.Join(runtimeDir, version, name)
	}
	return filepath.Join(runtimeDir, "bin", name)
}

// Unpack copies the shim, since its command line has to start with the data directory. The rest are links.
func (standIn) Unpack(bin string) {
	host.Write(bin+"/containerd-shim-runc-v2", host.Read(program("containerd-shim-runc-v2")), 0o755)
	for _, name := range append([]string{"containerd", "runc", "ctr", "kubectl"}, cniPlugins...) {
		host.Link(program(name), filepath.Join(bin, name))
	}
}

func (standIn) Tool(name string, args []string) {
	if name == "crictl" {
		cli.Fatal("Error: the stand-in has no crictl; use k3s ctr")
	}
	defaults := map[string]string{"CONTAINERD_ADDRESS": containerdSocket, "CONTAINERD_NAMESPACE": "k8s.io"}
	if config := "/etc/rancher/k3s/k3s.yaml"; host.Exists(config) {
		defaults["KUBECONFIG"] = config
	}
	for variable, value := range defaults {
		if os.Getenv(variable) == "" {
			os.Setenv(variable, value)
		}
	}
	cli.Check(syscall.Exec(program(name), append([]string{name}, args...), os.Environ()))
}
