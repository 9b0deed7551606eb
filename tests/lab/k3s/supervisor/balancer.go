package supervisor

import (
	"cmp"
	"encoding/json"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
)

// balancer is an agent's loopback port to the servers. It stays with one server until that one fails.
type balancer struct {
	url, file, configured string

	lock  sync.Mutex
	cache struct {
		ServerURL       string
		ServerAddresses []string
	}
	order []string
}

func startBalancer(o *cli.Options) *balancer {
	address, server := "127.0.0.1:"+o.String("lb-server-port"), cli.Must(url.Parse(o.String("server")))
	b := &balancer{
		url: "https://" + address, file: o.Path("agent/etc/k3s-agent-load-balancer.json"),
		configured: net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")),
	}
	if json.Unmarshal([]byte(host.Text(b.file)), &b.cache) != nil || b.cache.ServerURL != o.String("server") {
		b.cache.ServerURL, b.cache.ServerAddresses = o.String("server"), nil
	}
	b.update(b.cache.ServerAddresses)
	listener := cli.Must(net.Listen("tcp", address))
	go func() {
		for {
			go b.forward(cli.Must(listener.Accept()))
		}
	}()
	return b
}

func (b *balancer) update(addresses []string) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.cache.ServerAddresses, b.order = addresses, slices.Clone(addresses)
	if !slices.Contains(addresses, b.configured) {
		b.order = append(b.order, b.configured)
	}
	host.Write(b.file, cli.Must(json.MarshalIndent(b.cache, "", "  ")), 0o644)
}

func (b *balancer) candidates() []string {
	b.lock.Lock()
	defer b.lock.Unlock()
	return b.order
}

// demote moves on from a server, unless another connection already has.
func (b *balancer) demote(address string) {
	b.lock.Lock()
	defer b.lock.Unlock()
	if b.order[0] == address {
		b.order = slices.Concat(b.order[1:], b.order[:1])
	}
}

func (b *balancer) rotate() { b.demote(b.candidates()[0]) }

func (b *balancer) forward(client net.Conn) {
	defer client.Close()
	dialer := net.Dialer{Timeout: 2 * time.Second, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}}
	for _, address := range b.candidates() {
		server, err := dialer.Dial("tcp", address)
		if err != nil {
			cli.Warn("Dial error from load balancer k3s-agent-load-balancer: %v", err)
			b.demote(address)
			continue
		}
		go func() {
			io.Copy(server, client)
			server.Close()
		}()
		io.Copy(client, server)
		return
	}
}

// follow learns the servers' addresses as they change.
func (b *balancer) follow(client kube.Client) {
	for {
		var addresses []string
		if client.Within(2*watchLimit).Post("/v1-k3s/apiservers", b.cache.ServerAddresses, &addresses) != nil {
			time.Sleep(5 * time.Second)
		} else if len(addresses) > 0 && !slices.Equal(addresses, b.cache.ServerAddresses) {
			cli.Info("Updated load balancer k3s-agent-load-balancer server addresses -> %v", addresses)
			b.update(addresses)
		}
	}
}

const watchLimit = time.Minute

// watchedList is the servers' end of follow.
type watchedList struct {
	lock    sync.Mutex
	items   []string
	changed chan struct{}
}

func (w *watchedList) set(items []string) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if !slices.Equal(items, w.items) && w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
	w.items = items
}

// next answers when the list differs from the caller's, or after watchLimit.
func (w *watchedList) next(known []string) (any, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if len(w.items) == 0 || slices.Equal(known, w.items) {
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		changed := w.changed
		w.lock.Unlock()
		select {
		case <-changed:
		case <-time.After(watchLimit):
		}
		w.lock.Lock()
	}
	return w.items, nil
}
