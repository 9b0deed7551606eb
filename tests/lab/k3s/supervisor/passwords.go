package supervisor

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
)

const passwordType = "k3s.cattle.io/node-password"

func passwordSecret(node string) string { return node + ".node-password.k3s" }

// verifyPassword compares a node's password with its Secret, which the first node of that name creates.
func (s *Server) verifyPassword(node host.Identity) error {
	name, hash := passwordSecret(node.Name), host.Hash([]byte(node.Password))
	var secret kube.Secret
	err := s.API.Get(kube.Secrets+"/"+name, &secret)
	if kube.Is(err, http.StatusNotFound) {
		return s.API.Post(kube.Secrets, kube.Object{
			"apiVersion": "v1", "kind": "Secret", "type": passwordType, "immutable": true,
			"metadata": kube.Object{"name": name, "namespace": "kube-system"}, "data": kube.Object{"hash": []byte(hash)},
		}, nil)
	}
	if err == nil && string(secret.Data["hash"]) != hash {
		return kube.Failure(http.StatusForbidden, fmt.Sprintf("unable to verify password for node %s: hash does not match", node.Name))
	}
	return err
}

// sweepPasswords deletes the Secrets of Nodes that are gone. List the Secrets first, or a new Node could be missed.
func (s *Server) sweepPasswords(secrets []kube.Secret, nodes []kube.Node) {
	for _, secret := range secrets {
		meta := secret.Metadata
		inUse := slices.ContainsFunc(nodes, func(node kube.Node) bool { return passwordSecret(node.Metadata.Name) == meta.Name })
		if !inUse && (len(meta.OwnerReferences) > 0 || time.Since(meta.CreationTimestamp) > 10*time.Minute) {
			cli.Info("Deleting node password secret %s", meta.Name)
			s.API.Delete(kube.Secrets + "/" + meta.Name)
		}
	}
}
