// Package kube is a small JSON client, with the few Kubernetes shapes that k3s itself looks at.
package kube

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"k3slab/cli"
	"k3slab/pki"
)

type Object = map[string]any

type Client struct {
	URL, User, Password string
	HTTP                *http.Client
}

// Status is an HTTP failure, in the shape that Kubernetes and k3s both use.
type Status struct {
	Code    int    `json:"code"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (s *Status) Error() string { return s.Message }

func Is(err error, code int) bool {
	var status *Status
	return errors.As(err, &status) && status.Code == code
}

func Transport(config *tls.Config) *http.Transport {
	return &http.Transport{
		TLSClientConfig: config, MaxIdleConnsPerHost: 64, DisableCompression: true,
		DialContext: (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
	}
}

func NewClient(url string, config *tls.Config) Client {
	return Client{URL: url, HTTP: &http.Client{Transport: Transport(config), Timeout: 20 * time.Second}}
}

func Mutual(ca []byte, identity pki.Pair) *tls.Config {
	return &tls.Config{RootCAs: pki.Pool(ca), Certificates: identity.TLS()}
}

func (c Client) Within(timeout time.Duration) Client {
	c.HTTP = &http.Client{Transport: c.HTTP.Transport, Timeout: timeout}
	return c
}

func (c Client) At(url string) Client {
	c.URL = url
	return c
}

func (c Client) Get(path string, out any) error { return c.do("GET", path, "", nil, out) }
func (c Client) Delete(path string) error       { return c.do("DELETE", path, "", nil, nil) }

func (c Client) Post(path string, body, out any) error {
	return c.do("POST", path, "application/json", body, out)
}

func (c Client) Put(path string, body, out any) error {
	return c.do("PUT", path, "application/json", body, out)
}

func (c Client) Patch(path string, body any) error {
	return c.do("PATCH", path, "application/merge-patch+json", body, nil)
}

// Apply creates or updates an object by server-side apply.
func (c Client) Apply(path string, object any) error {
	return c.do("PATCH", path+"?fieldManager=k3s&force=true", "application/apply-patch+yaml", object, nil)
}

// Watch reports every object of a collection, and then every change, for ever. It reports them all again now and then.
func Watch[T any](c Client, path string, report func(object T, deleted bool)) {
	for ; ; time.Sleep(250 * time.Millisecond) {
		response, err := c.HTTP.Get(c.URL + path + "?watch=true&timeoutSeconds=15")
		if err != nil {
			continue
		}
		for events := json.NewDecoder(response.Body); response.StatusCode == http.StatusOK; {
			var event struct {
				Type   string
				Object T
			}
			if events.Decode(&event) != nil || event.Type == "ERROR" {
				break
			}
			report(event.Object, event.Type == "DELETED")
		}
		response.Body.Close()
	}
}

// do decodes the answer into out, or hands it over as it is to a *[]byte.
func (c Client) do(method, path, contentType string, body, out any) error {
	var payload []byte
	if body != nil {
		payload = JSON(body)
	}
	request, err := http.NewRequest(method, c.URL+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	if c.User != "" {
		request.SetBasicAuth(c.User, c.Password)
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode >= 300 {
		var status Status
		json.Unmarshal(answer, &status)
		return &Status{response.StatusCode, status.Reason, cmp.Or(status.Message, strings.TrimSpace(string(answer)), response.Status)}
	}
	switch out := out.(type) {
	case nil:
		return nil
	case *[]byte:
		*out = answer
		return nil
	default:
		return json.Unmarshal(answer, out)
	}
}

func JSON(value any) []byte { return cli.Must(json.Marshal(value)) }
