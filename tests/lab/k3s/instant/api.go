package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"time"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
	"k3slab/pki"
)

// A match holds the collection's path, its plural, the object's name and the status subresource.
var resourcePath = regexp.MustCompile(`^(/(?:api|apis/coordination\.k8s\.io)/v1/(?:namespaces/kube-system/)?(nodes|secrets|persistentvolumes|leases))(?:/([^/]+)(/status)?)?$`)

var kinds = map[string]string{"nodes": "Node", "secrets": "Secret", "persistentvolumes": "PersistentVolume", "leases": "Lease"}

// serveAPI answers for Nodes, Secrets and kube-system's Leases as Kubernetes would. The leader handles every request, so that none is lost.
func (r *registry) serveAPI() {
	s := r.server
	config := &tls.Config{
		Certificates: pki.Load(s.TLS("serving-kube-apiserver")).TLS(),
		ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: pki.Pool(s.CA("client-ca"), s.CA("request-header-ca")),
	}
	kube.Serve(s.APIAddress(), config, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		leader, err := r.leader()
		if len(request.TLS.PeerCertificates) == 0 {
			err = kube.Failure(http.StatusUnauthorized, "Unauthorized")
		}
		switch {
		case err != nil || request.URL.Path == "/readyz":
			kube.Handler(func(*http.Request) (any, error) { return []byte("ok"), err }).ServeHTTP(w, request)
		case leader.Name == r.self.Name:
			kube.Handler(r.apply).ServeHTTP(w, request)
		default:
			proxy := httputil.NewSingleHostReverseProxy(cli.Must(url.Parse(leader.PeerURLs[0])))
			proxy.Transport = r.peers.HTTP.Transport
			proxy.ServeHTTP(w, request)
		}
	}))
}

func (r *registry) apply(request *http.Request) (any, error) {
	match := resourcePath.FindStringSubmatch(request.URL.Path)
	if match == nil {
		return nil, kube.Failure(http.StatusNotImplemented, "the instant k3s does not serve "+request.URL.Path)
	}
	collection, plural, name, isStatus := match[1], match[2], match[3], match[4] != ""
	if request.Method == "GET" && name == "" {
		return kube.Object{"kind": kinds[plural] + "List", "apiVersion": "v1", "metadata": kube.Object{}, "items": r.list(collection + "/")}, nil
	}
	var body, object kube.Object
	if request.Method == "POST" || request.Method == "PATCH" || request.Method == "PUT" {
		if err := json.NewDecoder(request.Body).Decode(&body); err != nil {
			return nil, kube.Failure(http.StatusBadRequest, err.Error())
		}
	}
	if request.Method == "POST" {
		name, _ = section(body, "metadata")["name"].(string)
	}
	if request.Method != "GET" {
		r.writing.Lock()
		defer r.writing.Unlock()
	}
	key := collection + "/" + name
	exists := json.Unmarshal(r.get(key), &object) == nil
	switch {
	case request.Method == "POST" && exists:
		return nil, &kube.Status{Code: http.StatusConflict, Reason: "AlreadyExists", Message: fmt.Sprintf("%s %q already exists", plural, name)}
	case request.Method == "POST":
		object = mergePatch(body, kube.Object{"metadata": kube.Object{"uid": host.RandomHex(32), "creationTimestamp": kube.Now()}})
	case !exists:
		return nil, kube.Failure(http.StatusNotFound, fmt.Sprintf("%s %q not found", plural, name))
	case request.Method == "GET":
		return object, nil
	case request.Method == "DELETE":
		section(object, "metadata")["deletionTimestamp"] = kube.Now()
	case request.Method == "PATCH" || request.Method == "PUT":
		if wanted := section(body, "metadata")["resourceVersion"]; wanted != nil && wanted != section(object, "metadata")["resourceVersion"] {
			return nil, kube.Failure(http.StatusConflict, fmt.Sprintf("Operation cannot be fulfilled on %s %q: the object has been modified", plural, name))
		}
		if request.Method == "PUT" {
			old := section(object, "metadata")
			object = kube.Object{"metadata": kube.Object{"uid": old["uid"], "creationTimestamp": old["creationTimestamp"]}}
		}
		if isStatus {
			keepOtherConditions(section(object, "status"), section(body, "status"))
		}
		object = mergePatch(object, body)
	default:
		return nil, kube.Failure(http.StatusMethodNotAllowed, "the instant k3s does not serve "+request.Method)
	}
	r.store(key, object)
	return object, nil
}

// store drops an object that is being deleted once it has no finalizers.
func (r *registry) store(key string, object kube.Object) {
	metadata := section(object, "metadata")
	metadata["resourceVersion"] = fmt.Sprint(time.Now().UnixMicro())
	if finalizers, _ := metadata["finalizers"].([]any); len(finalizers) == 0 && metadata["deletionTimestamp"] != nil {
		r.put(key, nil)
	} else {
		r.put(key, kube.JSON(object))
	}
}

func section(object kube.Object, key string) kube.Object {
	inner, _ := object[key].(kube.Object)
	return inner
}

func mergePatch(target, patch kube.Object) kube.Object {
	if target == nil {
		target = kube.Object{}
	}
	for key, value := range patch {
		if inner, nested := value.(kube.Object); nested {
			target[key] = mergePatch(section(target, key), inner)
		} else if value == nil {
			delete(target, key)
		} else {
			target[key] = value
		}
	}
	return target
}

func keepOtherConditions(status, patch kube.Object) {
	old, _ := status["conditions"].([]any)
	fresh, _ := patch["conditions"].([]any)
	for _, condition := range fresh {
		old = slices.DeleteFunc(old, func(c any) bool { return c.(kube.Object)["type"] == condition.(kube.Object)["type"] })
	}
	if fresh != nil {
		patch["conditions"] = append(old, fresh...)
	}
}
