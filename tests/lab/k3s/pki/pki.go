// Package pki issues k3s's certificates, with ECDSA keys.
package pki

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"k3slab/cli"
	"k3slab/host"
)

const day = 24 * time.Hour

// RenewalWindow is how long before its expiry a leaf is renewed at start.
const RenewalWindow = 120 * day

// Pair is a certificate and its key, as PEM. On disk it is <base>.crt and <base>.key.
type Pair struct{ Cert, Key []byte }

// Subject is whom a leaf is for. One with Hosts can also serve.
type Subject struct {
	Name, Group string
	Hosts       []string
}

func Load(base string) Pair { return Pair{host.Read(base + ".crt"), host.Read(base + ".key")} }

func (p Pair) Save(base string) {
	host.Write(base+".key", p.Key, 0o600)
	host.Write(base+".crt", p.Cert, 0o644)
}

func (p Pair) TLS() []tls.Certificate {
	return []tls.Certificate{cli.Must(tls.X509KeyPair(p.Cert, p.Key))}
}

func Pool(bundles ...[]byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(slices.Concat(bundles...))
	return pool
}

func NewKey() (*ecdsa.PrivateKey, []byte) {
	key := cli.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	return key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: cli.Must(x509.MarshalECPrivateKey(key))})
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func NewCA(name string) Pair {
	key, keyPEM := NewKey()
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: fmt.Sprintf("%s-ca@%d", name, time.Now().Unix())},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(3650 * day),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature, IsCA: true, BasicConstraintsValid: true,
	}
	return Pair{encode(cli.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))), keyPEM}
}

// Issue signs a leaf with this CA. As in k3s, the leaf's file carries the CA after it.
func (p Pair) Issue(subject Subject) Pair {
	days := cli.Must(strconv.Atoi(cmp.Or(os.Getenv("CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS"), "365")))
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: subject.Name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Duration(days) * day),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if subject.Group != "" {
		template.Subject.Organization = []string{subject.Group}
	}
	if len(subject.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, name := range subject.Hosts {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	ca := p.TLS()[0]
	key, keyPEM := NewKey()
	der := cli.Must(x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey))
	return Pair{append(encode(der), p.Cert...), keyPEM}
}

// Ensure keeps the leaf at base unless it is missing, near expiry, from another CA or short of a host.
func (p Pair) Ensure(base string, subject Subject) {
	old, err := tls.LoadX509KeyPair(base+".crt", base+".key")
	if err != nil || time.Until(old.Leaf.NotAfter) < RenewalWindow || old.Leaf.CheckSignatureFrom(p.TLS()[0].Leaf) != nil ||
		slices.ContainsFunc(subject.Hosts, func(name string) bool { return old.Leaf.VerifyHostname(name) != nil }) {
		p.Issue(subject).Save(base)
	}
}
