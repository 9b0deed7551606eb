package main

import (
	"fmt"
	"net/http"
	"slices"

	"k3slab/cli"
	"k3slab/kube"
	"k3slab/supervisor"
)

const corefile = `.:53 {
    errors
    health
    ready
    kubernetes %s in-addr.arpa ip6.arpa {
      pods insecure
      fallthrough in-addr.arpa ip6.arpa
    }
    cache 30
    loop
    reload
    import /etc/coredns/custom/*.override
    forward . /etc/resolv.conf
}
import /etc/coredns/custom/*.server
`

type packagedObject struct {
	group, resource, kind, name string
	fields                      kube.Object
}

// deployCoreDNS applies the only packaged addon that the stand-in has, at every start, or deletes it if it is disabled.
func deployCoreDNS(s *supervisor.Server) {
	disabled := slices.Contains(s.Split("disable"), "coredns")
	for _, o := range coreDNSObjects(s) {
		root, scope := "/apis/", "/namespaces/kube-system/"
		if o.group == "v1" {
			root = "/api/"
		}
		if o.group == rbac+"/v1" {
			scope = "/"
		}
		path := root + o.group + scope + o.resource + "/" + o.name
		o.fields["apiVersion"], o.fields["kind"] = o.group, o.kind
		o.fields["metadata"] = kube.Object{"name": o.name, "labels": dnsLabels}
		cli.Retry("Failed to process config: failed to process coredns.yaml", func() error {
			if !disabled {
				return s.API.Apply(path, o.fields)
			}
			if err := s.API.Delete(path); !kube.Is(err, http.StatusNotFound) {
				return err
			}
			return nil
		})
	}
}

const rbac = "rbac.authorization.k8s.io"

var dnsLabels = kube.Object{"k8s-app": "kube-dns"}

func coreDNSObjects(s *supervisor.Server) []packagedObject {
	addresses, policy := s.Settings.List("cluster-dns"), "SingleStack"
	if len(addresses) > 1 {
		policy = "RequireDualStack"
	}
	read := []string{"list", "watch"}
	return []packagedObject{
		{"v1", "serviceaccounts", "ServiceAccount", "coredns", kube.Object{}},
		{rbac + "/v1", "clusterroles", "ClusterRole", "system:coredns", kube.Object{"rules": []kube.Object{
			{"apiGroups": []string{""}, "resources": []string{"endpoints", "services", "pods", "namespaces"}, "verbs": read},
			{"apiGroups": []string{"discovery.k8s.io"}, "resources": []string{"endpointslices"}, "verbs": read},
		}}},
		{rbac + "/v1", "clusterrolebindings", "ClusterRoleBinding", "system:coredns", kube.Object{
			"roleRef":  kube.Object{"apiGroup": rbac, "kind": "ClusterRole", "name": "system:coredns"},
			"subjects": []kube.Object{{"kind": "ServiceAccount", "name": "coredns", "namespace": "kube-system"}},
		}},
		{"v1", "configmaps", "ConfigMap", "coredns", kube.Object{
			"data": kube.Object{"Corefile": fmt.Sprintf(corefile, s.Settings["cluster-domain"])},
		}},
		{"apps/v1", "deployments", "Deployment", "coredns", kube.Object{"spec": kube.Object{
			"selector": kube.Object{"matchLabels": dnsLabels},
			"strategy": kube.Object{"rollingUpdate": kube.Object{"maxUnavailable": 1}},
			"template": kube.Object{"metadata": kube.Object{"labels": dnsLabels}, "spec": coreDNSPod()},
		}}},
		{"v1", "services", "Service", "kube-dns", kube.Object{"spec": kube.Object{
			"selector": dnsLabels, "clusterIP": addresses[0], "clusterIPs": addresses, "ipFamilyPolicy": policy,
			"ports": []kube.Object{{"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "dns-tcp", "port": 53, "protocol": "TCP"}},
		}}},
	}
}

// The program is mounted from the node. In the image, it would add 50 MB to every node's upload and import.
func coreDNSPod() kube.Object {
	container := kube.Object{
		"name": "coredns", "image": "rancher/mirrored-coredns-coredns:1.8.4", "args": []string{"-conf", "/etc/coredns/Corefile"},
		"readinessProbe": kube.Object{"httpGet": kube.Object{"path": "/ready", "port": 8181}, "periodSeconds": 2},
		"volumeMounts": []kube.Object{
			{"name": "program", "mountPath": "/coredns", "readOnly": true},
			{"name": "config-volume", "mountPath": "/etc/coredns", "readOnly": true},
			{"name": "custom-config-volume", "mountPath": "/etc/coredns/custom", "readOnly": true},
		},
	}
	return kube.Object{
		"serviceAccountName": "coredns", "priorityClassName": "system-cluster-critical", "dnsPolicy": "Default",
		"containers": []kube.Object{container},
		"tolerations": []kube.Object{
			{"key": "CriticalAddonsOnly", "operator": "Exists"},
			{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"},
		},
		"volumes": []kube.Object{
			{"name": "program", "hostPath": kube.Object{"path": program("coredns"), "type": "File"}},
			{"name": "config-volume", "configMap": kube.Object{"name": "coredns"}},
			{"name": "custom-config-volume", "configMap": kube.Object{"name": "coredns-custom", "optional": true}},
		},
	}
}
