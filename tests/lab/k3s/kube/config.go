package kube

import (
	"encoding/base64"
	"fmt"
	"os"

	"go.yaml.in/yaml/v2"

	"k3slab/pki"
)

const configTemplate = `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: %s
    server: %s
  name: default
contexts:
- context:
    cluster: default
    user: default
  name: default
current-context: default
kind: Config
users:
- name: default
  user:
    client-certificate-data: %s
    client-key-data: %s
`

// Config is the text of a kubeconfig.
func Config(url string, ca []byte, identity pki.Pair) []byte {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Appendf(nil, configTemplate, encode(ca), url, encode(identity.Cert), encode(identity.Key))
}

// FromConfig connects with a kubeconfig of the shape that Config writes.
func FromConfig(path string) (Client, error) {
	var config struct {
		Clusters []struct{ Cluster map[string]string }
		Users    []struct{ User map[string]string }
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Client{}, err
	}
	if yaml.Unmarshal(text, &config) != nil || len(config.Clusters) != 1 || len(config.Users) != 1 {
		return Client{}, fmt.Errorf("error loading config file %q: expected one cluster and one user", path)
	}
	decode := func(text string) []byte {
		bytes, _ := base64.StdEncoding.DecodeString(text)
		return bytes
	}
	cluster, user := config.Clusters[0].Cluster, config.Users[0].User
	identity := pki.Pair{Cert: decode(user["client-certificate-data"]), Key: decode(user["client-key-data"])}
	return NewClient(cluster["server"], Mutual(decode(cluster["certificate-authority-data"]), identity)), nil
}
