package main

import (
	"maps"
	"net"
	"os"
	"strings"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/pki"
	"k3slab/supervisor"
)

func (standIn) StartAPI(s *supervisor.Server) {
	address, port, _ := net.SplitHostPort(s.APIAddress())
	issuer := "https://kubernetes.default.svc." + s.Settings["cluster-domain"]
	flags := map[string]string{
		"version": cli.Version, "bind-address": address, "secure-port": port, "advertise-address": s.Identity.IPs[0],
		"etcd-servers": localClientURL, "etcd-readycheck-timeout": "5s", "endpoint-reconciler-type": "none", "profiling": "false",
		"allow-privileged": "true", "anonymous-auth": "false", "authorization-mode": "Node,RBAC", "enable-admission-plugins": "NodeRestriction",
		"service-cluster-ip-range": s.Settings["service-cidr"], "service-node-port-range": s.String("service-node-port-range"),
		"service-account-issuer": issuer, "api-audiences": issuer + ",k3s",
		"service-account-key-file": s.TLS("service.key"), "service-account-signing-key-file": s.TLS("service.key"),
		"tls-cert-file": s.TLS("serving-kube-apiserver.crt"), "tls-private-key-file": s.TLS("serving-kube-apiserver.key"),
		"client-ca-file": s.TLS("client-ca.crt"), "kubelet-certificate-authority": s.TLS("server-ca.crt"),
		"kubelet-client-certificate": s.TLS("client-kube-apiserver.crt"), "kubelet-client-key": s.TLS("client-kube-apiserver.key"),
		"kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
		"requestheader-client-ca-file":    s.TLS("request-header-ca.crt"), "requestheader-allowed-names": "system:auth-proxy",
		"requestheader-username-headers": "X-Remote-User", "requestheader-group-headers": "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
		"proxy-client-cert-file":             s.TLS("client-auth-proxy.crt"), "proxy-client-key-file": s.TLS("client-auth-proxy.key"),
	}
	if file := s.Path("server/cred/encryption-config.json"); s.Bool("secrets-encryption") && host.Exists(file) {
		flags["encryption-provider-config"] = file
	}
	newChild("kube-apiserver", s.Component("kube-apiserver-arg", flags)...).start()
}

func (standIn) StartControllers(s *supervisor.Server) {
	if !s.Bool("disable-controller-manager") {
		startElected(s, "kube-controller-manager", "controller", map[string]string{
			"allocate-node-cidrs": "true", "cluster-cidr": s.Settings["cluster-cidr"], "service-cluster-ip-range": s.Settings["service-cidr"],
			"root-ca-file": s.TLS("server-ca.crt"), "service-account-private-key-file": s.TLS("service.key"),
			"flex-volume-plugin-dir": s.Path("server/volume-plugins"),
		})
	}
	if !s.Bool("disable-scheduler") {
		startElected(s, "kube-scheduler", "scheduler", nil)
	}
	go advertiseAPI(s)
	go deployCoreDNS(s)
}

func startElected(s *supervisor.Server, name, identity string, own map[string]string) {
	config := s.Path("server/cred", identity+".kubeconfig")
	host.Write(config, kube.Config("https://"+s.APIAddress(), s.CA("server-ca"), pki.Load(s.TLS("client-"+identity))), 0o600)
	flags := map[string]string{
		"kubeconfig": config, "secure-port": "0", "leader-elect": "true",
		"leader-elect-lease-duration": "40s", "leader-elect-renew-deadline": "30s", "leader-elect-retry-period": "3s",
	}
	maps.Copy(flags, own)
	releaseOwnLease(s, name)
	newChild(name, s.Component(name+"-arg", flags)...).start()
}

// releaseOwnLease spares a restarted server the wait for its own long lease to run out.
func releaseOwnLease(s *supervisor.Server, name string) {
	path := "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/" + name
	var lease struct {
		Metadata kube.Metadata
		Spec     struct{ HolderIdentity string }
	}
	if s.API.Get(path, &lease) == nil && strings.HasPrefix(lease.Spec.HolderIdentity, cli.Must(os.Hostname())+"_") {
		s.API.Patch(path, kube.Object{"metadata": kube.Object{"resourceVersion": lease.Metadata.ResourceVersion}, "spec": kube.Object{"holderIdentity": ""}})
	}
}
