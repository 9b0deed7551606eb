package supervisor

import (
	"fmt"
	"net/http"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
)

func runAgent(kind Kind, o *cli.Options) {
	text := o.Secret("token")
	if text == "" {
		cli.Fatal("Error: --token is required")
	}
	if o.String("server") == "" {
		cli.Fatal("Error: --server is required")
	}
	requireHTTPS(o.String("server"))
	n := &Node{Options: o, Identity: host.Identify(o)}
	servers := startBalancer(o)

	var client kube.Client
	var granted credentials
	cli.Retry("Waiting to retrieve agent configuration; server is not ready", func() error {
		token, err := parseToken(text)
		if err == nil {
			client, _, err = token.connect(servers.url, "node")
		}
		if err != nil {
			return err
		}
		defer client.HTTP.CloseIdleConnections()
		if err := client.Get("/v1-k3s/config", &n.Settings); err != nil {
			if !kube.Is(err, http.StatusUnauthorized) {
				servers.rotate()
			}
			return fmt.Errorf("failed to retrieve configuration from server: %w", err)
		}
		err = client.Post("/v1-k3s/credentials", n.Identity, &granted)
		if kube.Is(err, http.StatusForbidden) {
			return fmt.Errorf("%s: Node password rejected, duplicate hostname or contents of '/etc/rancher/node/password' "+
				"may not match server node-passwd entry, try enabling a unique node name with the --with-node-id flag", o.Path("agent/serving-kubelet.crt"))
		}
		return err
	})
	go servers.follow(client)
	n.run(kind, servers.url, granted, role{})
	cli.Info("k3s agent is up and running")
	host.NotifySystemd()
}
