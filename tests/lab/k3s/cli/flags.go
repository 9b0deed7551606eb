// Package cli is k3s's command line: its flags, config files, environment and log format.
package cli

// Flags lists flag names by type, separated by white space.
type Flags struct{ String, List, Bool, Int, Duration string }

var NodeFlags = Flags{
	String: `bind-address config container-runtime-endpoint data-dir default-runtime flannel-cni-conf flannel-conf
		flannel-iface image-credential-provider-bin-dir image-credential-provider-config image-service-endpoint log
		node-name pause-image private-registry resolv-conf server snapshotter token token-file vmodule vpn-auth
		vpn-auth-file`,
	List: `airgap-extra-registry kube-proxy-arg kubelet-arg node-external-dns node-external-ip node-internal-dns
		node-ip node-label node-taint`,
	Bool: `alsologtostderr debug disable-default-registry-endpoint docker enable-pprof nonroot-devices
		prefer-bundled-bin protect-kernel-defaults rootless selinux with-node-id`,
	Int: `lb-server-port v`,
}

var AgentOnlyFlags = Flags{
	Bool: `disable-apiserver-lb`,
}

var ServerOnlyFlags = Flags{
	String: `advertise-address agent-token agent-token-file apiserver-bind-address cluster-domain
		cluster-reset-restore-path datastore-cafile datastore-certfile datastore-endpoint datastore-keyfile
		default-local-storage-path egress-selector-mode etcd-s3-access-key etcd-s3-bucket etcd-s3-bucket-lookup-type
		etcd-s3-config-secret etcd-s3-endpoint etcd-s3-endpoint-ca etcd-s3-folder etcd-s3-proxy etcd-s3-region
		etcd-s3-secret-key etcd-s3-session-token etcd-snapshot-dir etcd-snapshot-name etcd-snapshot-schedule-cron
		flannel-backend helm-job-image secrets-encryption-provider service-node-port-range servicelb-namespace
		system-default-registry write-kubeconfig write-kubeconfig-group write-kubeconfig-mode`,
	List: `cluster-cidr cluster-dns disable etcd-arg kube-apiserver-arg kube-cloud-controller-arg
		kube-cloud-controller-manager-arg kube-controller-arg kube-controller-manager-arg kube-scheduler-arg
		service-cidr tls-san`,
	Bool: `cluster-init cluster-reset disable-agent disable-apiserver disable-cloud-controller
		disable-controller-manager disable-etcd disable-helm-controller disable-kube-proxy disable-network-policy
		disable-scheduler embedded-registry etcd-disable-snapshots etcd-expose-metrics etcd-s3 etcd-s3-insecure
		etcd-s3-skip-ssl-verify etcd-snapshot-compress flannel-external-ip flannel-ipv6-masq kine-tls
		secrets-encryption supervisor-metrics tls-san-security`,
	Int:      `advertise-port apiserver-port etcd-s3-retention etcd-snapshot-retention https-listen-port supervisor-port`,
	Duration: `etcd-s3-timeout etcd-snapshot-reconcile-interval`,
}

var aliases = map[string]string{
	"config": "c", "data-dir": "d", "token": "t", "server": "s", "node-ip": "i", "write-kubeconfig": "o", "output": "o",
	"etcd-snapshot-dir": "dir", "etcd-snapshot-compress": "snapshot-compress", "etcd-s3": "s3",
}

var environment = map[string]string{
	"token": "K3S_TOKEN", "token-file": "K3S_TOKEN_FILE", "server": "K3S_URL", "data-dir": "K3S_DATA_DIR",
	"agent-token": "K3S_AGENT_TOKEN", "agent-token-file": "K3S_AGENT_TOKEN_FILE", "node-name": "K3S_NODE_NAME",
	"cluster-init": "K3S_CLUSTER_INIT", "cluster-reset": "K3S_CLUSTER_RESET", "resolv-conf": "K3S_RESOLV_CONF",
	"write-kubeconfig": "K3S_KUBECONFIG_OUTPUT", "write-kubeconfig-mode": "K3S_KUBECONFIG_MODE",
	"datastore-endpoint": "K3S_DATASTORE_ENDPOINT",
}
