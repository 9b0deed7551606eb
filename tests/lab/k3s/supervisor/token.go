package supervisor

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/pki"
)

type token struct{ caHash, user, password string }

var (
	secureShape    = regexp.MustCompile(`(?s)^K10(?:([0-9a-f]{64})?::)?([^:]*):(.+)$`)
	bootstrapShape = regexp.MustCompile(`^(K10[0-9a-f]{64}::)?[a-z0-9]{6}\.[a-z0-9]{16}$`)
)

func parseToken(text string) (token, error) {
	if parts := secureShape.FindStringSubmatch(text); parts != nil {
		return token{parts[1], parts[2], parts[3]}, nil
	}
	if text == "" || strings.HasPrefix(text, "K10") || bootstrapShape.MatchString(text) {
		return token{}, errors.New("failed to normalize token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD> or <PASSWORD>")
	}
	return token{password: text}, nil
}

func (t token) checkCA(ca []byte) error {
	if hash := host.Hash(ca); t.caHash != "" && t.caHash != hash {
		return fmt.Errorf("token CA hash does not match the Cluster CA certificate hash: %s != %s", t.caHash, hash)
	}
	return nil
}

// connect trusts the CA that a server shows, unless the token names another one.
func (t token) connect(url, defaultUser string) (client kube.Client, ca []byte, err error) {
	first := kube.NewClient(strings.TrimSuffix(url, "/"), &tls.Config{InsecureSkipVerify: true})
	defer first.HTTP.CloseIdleConnections()
	if err := first.Get("/cacerts", &ca); err != nil {
		return client, nil, fmt.Errorf("failed to get CA certs: %w", err)
	}
	client = kube.NewClient(first.URL, &tls.Config{RootCAs: pki.Pool(ca)})
	client.User, client.Password = cmp.Or(t.user, defaultUser), t.password
	return client, ca, t.checkCA(ca)
}

func requireHTTPS(url string) {
	if !strings.HasPrefix(url, "https://") {
		cli.Fatal("Error: only https:// URLs are supported, invalid scheme: %s", url)
	}
}

// asServer connects a command to a running server, by default this machine's with the token that it wrote.
func asServer(o *cli.Options, url, text string) kube.Client {
	if text == "" {
		text = strings.TrimSpace(string(host.Read(o.Path("server/token"))))
	}
	client, _, err := cli.Must(parseToken(text)).connect(cmp.Or(url, "https://127.0.0.1:6443"), "server")
	return cli.Must(client, err)
}

func (s *Server) passwords(serverPassword string) map[string]string {
	return map[string]string{"server": serverPassword, "node": cmp.Or(s.agentPassword, serverPassword)}
}

func (s *Server) writePasswd(serverPassword string) {
	passwords := s.passwords(serverPassword)
	text := fmt.Sprintf("%s,node,node,k3s:agent\n%s,server,server,k3s:server", passwords["node"], passwords["server"])
	if file := s.Path("server/cred/passwd"); host.Text(file) != text {
		host.Write(file, []byte(text+"\n"), 0o600)
	}
}

func (s *Server) writeTokens(serverPassword string) {
	write := func(file, user, password string) {
		host.Write(s.Path("server", file), fmt.Appendf(nil, "K10%s::%s:%s\n", host.Hash(s.CA("server-ca")), user, password), 0o600)
	}
	write("token", "server", serverPassword)
	host.Link(s.Path("server/token"), s.Path("server/node-token"))
	if s.agentPassword == "" {
		host.Link(s.Path("server/token"), s.Path("server/agent-token"))
	} else {
		write("agent-token", "node", s.agentPassword)
	}
}

func rotateTokenCommand(args []string) {
	o := cli.Parse("token", args, cli.Flags{String: "config data-dir server token new-token"})
	client := asServer(o, o.String("server"), o.String("token"))
	fmt.Println("WARNING: Recommended to keep a record of the old token. If restoring from a snapshot, you must use the token associated with that snapshot.")
	cli.Check(client.Post("/v1-k3s/token", cmp.Or(o.String("new-token"), host.RandomHex(32)), nil))
	fmt.Println("Token rotated, restart k3s nodes with new token")
}

// rotateToken changes the files and the datastore. The server goes on accepting the old token until it restarts.
func (s *Server) rotateToken(text string) (any, error) {
	fresh, err := parseToken(text)
	if err != nil {
		return nil, kube.Failure(http.StatusBadRequest, err.Error())
	}
	s.writePasswd(fresh.password)
	s.writeTokens(fresh.password)
	return nil, s.store.SaveBootstrap(s.readBootstrap().seal(fresh.password))
}
