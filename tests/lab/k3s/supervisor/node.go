package supervisor

import (
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
)

// Node is the part that servers and agents have in common.
type Node struct {
	*cli.Options
	Identity host.Identity
	Settings Settings
	API      kube.Client
}

// role is what a server adds to its Node.
type role struct {
	labels, annotations map[string]string
	finalizers          []string
}

func (n *Node) UsesFlannel() bool { return n.Settings["flannel-backend"] != "none" }

// Labels are the node-label flags.
func (n *Node) Labels() map[string]string {
	labels := map[string]string{}
	for _, label := range strings.FieldsFunc(strings.Join(n.List("node-label"), ","), func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	return labels
}

func (s *Server) runOwnNode(kind Kind) {
	cli.Retry("Waiting to verify the node password", func() error {
		err := s.verifyPassword(s.Identity)
		if kube.Is(err, http.StatusForbidden) {
			cli.Warn("NodePasswordValidationFailed: Deferred node password secret validation failed: %v", err)
			return nil
		}
		return err
	})
	own := role{labels: map[string]string{controlPlaneLabel: "true"}}
	if strings.HasPrefix(cli.Version, "v1.33.") {
		own.labels["node-role.kubernetes.io/master"] = "true"
	}
	if s.Embedded {
		own.labels[etcdLabel] = "true"
		own.annotations = map[string]string{memberName: s.Self().Name, memberAddress: s.Identity.IPs[0]}
		own.finalizers = []string{etcdFinalizer}
	}
	n := &Node{Options: s.Options, Identity: s.Identity, Settings: s.Settings}
	n.run(kind, "https://127.0.0.1:"+s.String("https-listen-port"), s.issueCredentials(s.Identity), own)
	var node kube.Node
	if s.Embedded && s.API.Get(kube.Nodes+"/"+s.Identity.Name, &node) == nil {
		s.reportMember(node)
	}
}

func (n *Node) run(kind Kind, url string, granted credentials, own role) {
	n.Settings.requireFamilies(n.Identity.IPs)
	host.ConfigureKernel(n.Options, isIPv6(n.Settings["cluster-cidr"]))
	host.MakeDirs(n.Path("agent/pod-manifests"), n.Path("agent/etc"), "/run/k3s", "/var/lib/kubelet/pods")
	host.Write(n.Path("agent/server-ca.crt"), granted.ServerCA, 0o600)
	host.Write(n.Path("agent/client-ca.crt"), granted.ClientCA, 0o600)
	for name, pair := range granted.Leaves {
		pair.Save(n.Path("agent", name))
	}
	host.Write(n.Path("agent/kubelet.kubeconfig"), kube.Config(url, granted.ServerCA, granted.Leaves["client-kubelet"]), 0o600)
	host.Write(n.Path("agent/kubeproxy.kubeconfig"), kube.Config(url, granted.ServerCA, granted.Leaves["client-kube-proxy"]), 0o600)
	n.API = kube.NewClient(url, kube.Mutual(granted.ServerCA, granted.Leaves["client-k3s-controller"]))

	cli.Retry("Waiting for API server to become available", func() error { return n.API.Get("/readyz", nil) })
	host.RequireKubeletHost(n.Options)
	kind.StartKubelet(n)
	cli.Retry("Waiting to set annotations and labels on node "+n.Identity.Name, func() error { return n.describe(own) })
	cli.Info("Annotations and labels have been set successfully on node: %s", n.Identity.Name)
	if n.UsesFlannel() {
		host.MakeDirs("/run/flannel", "/var/lib/cni")
		kind.StartFlannel(n)
	}
}

// describe puts k3s's labels, annotations and finalizers on the Node, and ties the password's Secret to it.
func (n *Node) describe(own role) error {
	var node kube.Node
	if err := n.API.Get(kube.Nodes+"/"+n.Identity.Name, &node); err != nil {
		return err
	}
	owner := kube.Object{"apiVersion": "v1", "kind": "Node", "name": n.Identity.Name, "uid": node.Metadata.UID}
	err := n.API.Patch(kube.Secrets+"/"+passwordSecret(n.Identity.Name), kube.Object{"metadata": kube.Object{"ownerReferences": []kube.Object{owner}}})
	if err != nil && !kube.Is(err, http.StatusNotFound) {
		return err
	}
	labels := n.Labels()
	labels["node.kubernetes.io/instance-type"] = "k3s"
	maps.Copy(labels, own.labels)
	annotations := map[string]string{
		"k3s.io/hostname": n.Identity.Name, InternalIP: strings.Join(n.Identity.IPs, ","),
		"k3s.io/node-args": string(kube.JSON(publishedArgs(n.Args))), "k3s.io/node-env": string(kube.JSON(publishedEnvironment())),
	}
	maps.Copy(annotations, own.annotations)
	metadata := kube.Object{"labels": labels, "annotations": annotations, "resourceVersion": node.Metadata.ResourceVersion}
	if node.Metadata.DeletionTimestamp == nil {
		all := slices.Concat(node.Metadata.Finalizers, own.finalizers, []string{nodeFinalizer})
		metadata["finalizers"] = slices.Compact(slices.Sorted(slices.Values(all)))
	}
	return n.API.Patch(node.Path(), kube.Object{"metadata": metadata})
}

const mask = "********"

var secretName = regexp.MustCompile(`^(-t|--(token|agent-token|datastore-endpoint|etcd-s3-(access|secret)-key|vpn-auth)|K3S_(TOKEN|AGENT_TOKEN|DATASTORE_ENDPOINT))$`)

func publishedArgs(args []string) (words []string) {
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			words = append(words, strings.SplitN(arg, "=", 2)...)
		} else {
			words = append(words, arg)
		}
	}
	for i := 1; i < len(words); i++ {
		if secretName.MatchString(words[i-1]) {
			words[i] = mask
		}
	}
	return words
}

func publishedEnvironment() map[string]string {
	variables := map[string]string{}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); secretName.MatchString(name) {
			variables[name] = mask
		} else if strings.HasPrefix(name, "K3S_") {
			variables[name] = value
		}
	}
	return variables
}
