package supervisor

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"k3slab/cli"
	"k3slab/host"
)

// bucket is the S3 bucket that the etcd-s3 flags name, reached by path with signature version 4.
type bucket struct {
	*cli.Options
	client *http.Client
}

func openBucket(o *cli.Options) (*bucket, error) {
	if o.String("etcd-s3-endpoint") == "" || o.String("etcd-s3-access-key") == "" {
		return nil, errors.New("the lab's k3s needs etcd-s3-endpoint and static keys")
	}
	if strings.Contains(o.String("etcd-s3-endpoint"), "/") {
		return nil, errors.New("Endpoint url cannot have fully qualified paths.")
	}
	trust := &tls.Config{InsecureSkipVerify: o.Bool("etcd-s3-skip-ssl-verify")}
	if file := o.String("etcd-s3-endpoint-ca"); file != "" {
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM([]byte(host.Text(file)))
	}
	transport := &http.Transport{TLSClientConfig: trust, Proxy: http.ProxyFromEnvironment}
	b := &bucket{o, &http.Client{Transport: transport, Timeout: 5 * time.Minute}}
	if _, err := b.request(http.MethodHead, "", nil); err != nil {
		return nil, fmt.Errorf("failed to test for existence of bucket %s: %w", o.String("etcd-s3-bucket"), err)
	}
	return b, nil
}

func (b *bucket) upload(file string) error {
	_, err := b.request(http.MethodPut, b.key(filepath.Base(file)), host.Read(file))
	return err
}

func (b *bucket) download(name, file string) error {
	content, err := b.request(http.MethodGet, b.key(name), nil)
	if err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o600)
}

func (b *bucket) key(name string) string { return path.Join(b.String("etcd-s3-folder"), name) }

func (b *bucket) request(method, key string, body []byte) ([]byte, error) {
	target := url.URL{Scheme: "https", Host: b.String("etcd-s3-endpoint"), Path: path.Join("/", b.String("etcd-s3-bucket"), key)}
	if b.Bool("etcd-s3-insecure") {
		target.Scheme = "http"
	}
	request := cli.Must(http.NewRequest(method, target.String(), bytes.NewReader(body)))
	b.sign(request, body)
	response, err := b.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < 300 {
		return content, err
	}
	var failure struct{ Message string }
	xml.Unmarshal(content, &failure)
	return nil, errors.New(cmp.Or(failure.Message, response.Status))
}

func (b *bucket) sign(request *http.Request, body []byte) {
	const headers = "host;x-amz-content-sha256;x-amz-date"
	now, payload := time.Now().UTC().Format("20060102T150405Z"), fmt.Sprintf("%x", sha256.Sum256(body))
	request.Header.Set("x-amz-content-sha256", payload)
	request.Header.Set("x-amz-date", now)
	canonical := strings.Join([]string{
		request.Method, request.URL.EscapedPath(), "",
		"host:" + request.URL.Host, "x-amz-content-sha256:" + payload, "x-amz-date:" + now, "", headers, payload,
	}, "\n")
	parts := []string{now[:8], cmp.Or(b.String("etcd-s3-region"), "us-east-1"), "s3", "aws4_request"}
	scope := strings.Join(parts, "/")
	signature := []byte("AWS4" + b.String("etcd-s3-secret-key"))
	for _, text := range append(parts, fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", now, scope, sha256.Sum256([]byte(canonical)))) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(text))
		signature = mac.Sum(nil)
	}
	request.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%x",
		b.String("etcd-s3-access-key"), scope, headers, signature))
}
