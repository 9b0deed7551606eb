package main

import (
	"cmp"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"k3slab/cli"
	"k3slab/kube"
	"k3slab/supervisor"
)

// This file is what makes a Service's address answer: kube-proxy, and the endpoints of the API's own Service.

// k3s brings its own iptables, and the stand-in does not.
func hasIptables() bool {
	_, err := exec.LookPath("iptables")
	return err == nil
}

func startKubeProxy(n *supervisor.Node) {
	if !hasIptables() {
		cli.Warn("The stand-in runs no kube-proxy on a machine without iptables")
		return
	}
	// k3s has set the conntrack sysctls already.
	args := n.Component("kube-proxy-arg", map[string]string{
		"kubeconfig": n.Path("agent/kubeproxy.kubeconfig"), "hostname-override": n.Identity.Name, "proxy-mode": "iptables",
		"cluster-cidr": n.Settings["cluster-cidr"], "healthz-bind-address": "127.0.0.1", "conntrack-max-per-core": "0",
		"conntrack-tcp-timeout-established": "0s", "conntrack-tcp-timeout-close-wait": "0s",
	})
	proxy := newChild("kube-proxy", args...)
	// From 1.34 it exits when its Node is deleted or gets another address.
	proxy.again = func(last string) bool {
		isAboutNode := strings.Contains(last, "node.go:")
		if isAboutNode {
			time.AfterFunc(time.Second, func() { startKubeProxy(n) })
		}
		return isAboutNode
	}
	proxy.start()
}

type endpoint struct {
	Addresses []string `json:"addresses"`
}

// advertiseAPI keeps this server among the endpoints of the Service "kubernetes", and drops those that have gone.
// kube-apiserver cannot, because the port that it listens on is not the supervisor's.
func advertiseAPI(s *supervisor.Server) {
	const path = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
	own, port, family := cmp.Or(s.String("advertise-address"), s.Identity.IPs[0]), s.String("https-listen-port"), "IPv4"
	if strings.Contains(own, ":") {
		family = "IPv6"
	}
	isGone := func(e endpoint) bool {
		connection, err := net.DialTimeout("tcp", net.JoinHostPort(e.Addresses[0], port), 2*time.Second)
		if err == nil {
			connection.Close()
		}
		return err != nil
	}
	for ; ; time.Sleep(5 * time.Second) {
		var slice struct {
			Metadata  kube.Metadata
			Endpoints []endpoint
		}
		if err := s.API.Get(path, &slice); err != nil && !kube.Is(err, http.StatusNotFound) {
			continue
		}
		live := slices.DeleteFunc(slices.Clone(slice.Endpoints), isGone)
		if !slices.ContainsFunc(live, func(e endpoint) bool { return e.Addresses[0] == own }) {
			live = append(live, endpoint{[]string{own}})
		} else if len(live) == len(slice.Endpoints) {
			continue
		}
		s.API.Apply(path, kube.Object{
			"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": family, "endpoints": live,
			"ports": []kube.Object{{"name": "https", "port": cli.Must(strconv.Atoi(port))}},
			"metadata": kube.Object{
				"name": "kubernetes", "resourceVersion": slice.Metadata.ResourceVersion,
				"labels": kube.Object{"kubernetes.io/service-name": "kubernetes"},
			},
		})
	}
}
