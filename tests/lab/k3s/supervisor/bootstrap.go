package supervisor

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"os"
	"strings"
	"time"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/pki"
)

// bootstrap is the files that all servers share, by path below server/. The datastore keeps them sealed by the token.
type bootstrap map[string]bootstrapFile

type bootstrapFile struct {
	Timestamp time.Time
	Content   []byte
}

var authorities = map[string]string{
	"server-ca": "k3s-server", "client-ca": "k3s-client", "request-header-ca": "k3s-request-header",
	"etcd/server-ca": "etcd-server", "etcd/peer-ca": "etcd-peer",
}

// createBootstrap makes whichever of the shared files were not supplied.
func (s *Server) createBootstrap() {
	for base, name := range authorities {
		if !host.Exists(s.TLS(base + ".crt")) {
			pki.NewCA(name).Save(s.TLS(base))
		}
	}
	_, key := pki.NewKey()
	host.Remember(s.TLS("service.key"), string(key))
	if s.Bool("secrets-encryption") {
		keys := kube.Object{"keys": []kube.Object{{"name": "aescbckey", "secret": []byte(host.RandomHex(32))}}}
		providers := []kube.Object{{s.String("secrets-encryption-provider"): keys}, {"identity": kube.Object{}}}
		host.Remember(s.Path("server/cred/encryption-config.json"), string(kube.JSON(kube.Object{
			"kind": "EncryptionConfiguration", "apiVersion": "apiserver.config.k8s.io/v1",
			"resources": []kube.Object{{"resources": []string{"secrets"}, "providers": providers}},
		})))
	}
}

func (s *Server) readBootstrap() bootstrap {
	names := []string{"tls/service.key", "cred/passwd", "cred/encryption-config.json"}
	for base := range authorities {
		names = append(names, "tls/"+base+".crt", "tls/"+base+".key")
	}
	files := bootstrap{}
	for _, name := range names {
		if info, err := os.Stat(s.Path("server", name)); err == nil {
			files[name] = bootstrapFile{info.ModTime(), host.Read(s.Path("server", name))}
		}
	}
	return files
}

// reconcile brings the disk in line with the cluster's files, and refuses to overwrite a newer one.
func (s *Server) reconcile(cluster bootstrap) {
	var newer []string
	for name, disk := range s.readBootstrap() {
		if file, shared := cluster[name]; shared && !bytes.Equal(disk.Content, file.Content) && disk.Timestamp.After(file.Timestamp) {
			newer = append(newer, s.Path("server", name))
		}
	}
	if len(newer) > 0 {
		cli.Fatal("%s newer than datastore and could cause a cluster outage. Remove the file(s) from disk and restart to be recreated from datastore.", strings.Join(newer, ", "))
	}
	s.writeBootstrap(cluster)
}

func (s *Server) writeBootstrap(cluster bootstrap) {
	for name, file := range cluster {
		host.Write(s.Path("server", name), file.Content, 0o600)
		cli.Check(os.Chtimes(s.Path("server", name), file.Timestamp, file.Timestamp))
	}
}

func cipherFor(password string) cipher.AEAD {
	key := sha256.Sum256([]byte(password))
	return cli.Must(cipher.NewGCMWithRandomNonce(cli.Must(aes.NewCipher(key[:]))))
}

func (b bootstrap) seal(password string) []byte {
	return cipherFor(password).Seal(nil, nil, kube.JSON(b), nil)
}

func (s *Server) unseal(sealed []byte) (files bootstrap) {
	text, err := cipherFor(s.token.password).Open(nil, nil, sealed, nil)
	if err != nil {
		cli.Fatal("%s: bootstrap data already found and encrypted with different token", preparing)
	}
	cli.Check(json.Unmarshal(text, &files))
	return files
}

// syncBootstrap checks the token against a running datastore, or fills an empty one.
func (s *Server) syncBootstrap() {
	cli.Retry("Waiting to reconcile bootstrap data", func() error {
		sealed, err := s.store.Bootstrap()
		if err != nil {
			return err
		}
		if sealed != nil {
			s.reconcile(s.unseal(sealed))
		}
		s.writePasswd(s.token.password)
		if sealed == nil {
			return s.store.SaveBootstrap(s.readBootstrap().seal(s.token.password))
		}
		return nil
	})
}
