// The instant k3s has k3s's command line and files, and a small shared registry in place of etcd and Kubernetes.
package main

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"

	"k3slab/cli"
	"k3slab/kube"
	"k3slab/supervisor"
)

type instant struct{ registry *registry }

func main() { supervisor.Main(&instant{}) }

func (*instant) Unpack(string)                       {}
func (*instant) StartControllers(*supervisor.Server) {}
func (*instant) StartFlannel(*supervisor.Node)       {}
func (i *instant) StartAPI(*supervisor.Server)       { i.registry.serveAPI() }

func (i *instant) Datastore(s *supervisor.Server) supervisor.Datastore {
	if s.External {
		cli.Fatal("Error: the instant k3s does not support datastore-endpoint")
	}
	i.registry = &registry{server: s, journal: journal{entries: entries{}}}
	return i.registry
}

func (*instant) Tool(name string, args []string) {
	if name != "kubectl" {
		cli.Fatal("Error: the instant k3s runs no containers, so it has no %s", name)
	}
	kubectl(args)
}

var (
	reservedLabel = regexp.MustCompile(`^([^/]*\.)?(kubernetes|k8s)\.io/`)
	kubeletLabel  = regexp.MustCompile(`^(([^/]*\.)?(kubelet|node)\.kubernetes\.io/|topology\.kubernetes\.io/(zone|region)$|kubernetes\.io/(hostname|os|arch)$)`)
	taintShape    = regexp.MustCompile(`^([^=:]+)(?:=([^=:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)$`)
)

// StartKubelet does no more than register the Node as Ready.
func (*instant) StartKubelet(n *supervisor.Node) {
	labels := map[string]string{"kubernetes.io/hostname": n.Identity.Name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
	for key := range n.Labels() {
		if reservedLabel.MatchString(key) && !kubeletLabel.MatchString(key) {
			cli.Shutdown("kubelet exited: failed to validate kubelet flags: unknown 'kubernetes.io' or 'k8s.io' labels specified with --node-labels: [%s]", key)
		}
	}
	maps.Copy(labels, n.Labels())
	addresses := []kube.Object{}
	for _, ip := range n.Identity.IPs {
		addresses = append(addresses, kube.Object{"type": "InternalIP", "address": ip})
	}
	ready := kube.Object{"type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": kube.Now(), "lastTransitionTime": kube.Now()}
	status := kube.Object{
		"addresses":  append(addresses, kube.Object{"type": "Hostname", "address": n.Identity.Name}),
		"conditions": []kube.Object{ready},
		"nodeInfo":   kube.Object{"kubeletVersion": cli.Version, "operatingSystem": "linux", "architecture": "amd64"},
	}
	node := kube.Object{
		"apiVersion": "v1", "kind": "Node", "metadata": kube.Object{"name": n.Identity.Name, "labels": labels},
		"spec": registrationSpec(n), "status": status,
	}
	cli.Retry("Unable to register node with API server", func() error {
		err := n.API.Post(kube.Nodes, node, nil)
		if kube.Is(err, http.StatusConflict) {
			return n.API.Patch(fmt.Sprintf("%s/%s/status", kube.Nodes, n.Identity.Name), kube.Object{"status": status})
		}
		return err
	})
}

func registrationSpec(n *supervisor.Node) kube.Object {
	var taints []kube.Object
	for _, text := range n.Split("node-taint") {
		parts := taintShape.FindStringSubmatch(text)
		if parts == nil {
			cli.Shutdown("kubelet exited: invalid taint spec: %s", text)
		}
		taint := kube.Object{"key": parts[1], "effect": parts[3]}
		if parts[2] != "" {
			taint["value"] = parts[2]
		}
		taints = append(taints, taint)
	}
	if taints == nil {
		return kube.Object{}
	}
	return kube.Object{"taints": taints}
}
