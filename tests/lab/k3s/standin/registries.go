package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"go.yaml.in/yaml/v2"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/supervisor"
)

// registryConfig is registries.yaml as containerd's settings, but for `rewrite`, which only k3s's containerd has.
func registryConfig(n *supervisor.Node) (config []byte) {
	var registries struct {
		Mirrors map[string]struct{ Endpoint []string }
		Configs map[string]struct{ Auth, TLS map[string]string }
	}
	cli.Check(yaml.Unmarshal([]byte(host.Text(cmp.Or(n.String("private-registry"), "/etc/rancher/k3s/registries.yaml"))), &registries))
	const table = `[plugins."io.containerd.grpc.v1.cri".registry.`
	for name, mirror := range registries.Mirrors {
		config = fmt.Appendf(config, "%smirrors.%q]\nendpoint = [", table, name)
		for _, endpoint := range mirror.Endpoint {
			config = fmt.Appendf(config, "%q,", endpoint)
		}
		config = append(config, "]\n"...)
	}
	for name, own := range registries.Configs {
		config = fmt.Appendf(config, "%sconfigs.%q.auth]\nusername = %q\npassword = %q\nauth = %q\nidentitytoken = %q\n",
			table, name, own.Auth["username"], own.Auth["password"], own.Auth["auth"], own.Auth["identity_token"])
		config = fmt.Appendf(config, "%sconfigs.%q.tls]\nca_file = %q\ncert_file = %q\nkey_file = %q\ninsecure_skip_verify = %t\n",
			table, name, own.TLS["ca_file"], own.TLS["cert_file"], own.TLS["key_file"], own.TLS["insecure_skip_verify"] == "true")
	}
	return config
}

// containerdVariables are those of k3s's own environment that are meant for containerd alone.
func containerdVariables() (variables []string) {
	for _, variable := range os.Environ() {
		if own, found := strings.CutPrefix(variable, "CONTAINERD_"); found {
			variables = append(variables, own)
		}
	}
	return variables
}
