package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"k3slab/kube"
)

// command is one run of the few kubectl commands that the registry can answer.
type command struct {
	api                                      kube.Client
	raw, output, patch, patchType, namespace string
	file                                     string
	wait, ignoreNotFound, overwrite          bool
	timeout                                  time.Duration
}

var errUnsupported = errors.New("the instant k3s runs no Kubernetes and cannot answer this; see docs/stand-in.md")

func kubectl(args []string) {
	c := &command{}
	words, err := c.parse(args)
	if err == nil {
		err = c.run(words)
	}
	var status *kube.Status
	switch {
	case err == nil || c.ignoreNotFound && kube.Is(err, http.StatusNotFound):
		return
	case errors.As(err, &status):
		fmt.Fprintf(os.Stderr, "Error from server (%s): %s\n", status.Reason, status.Message)
	case errors.Is(err, syscall.ECONNREFUSED):
		fmt.Fprintf(os.Stderr, "The connection to the server %s was refused - did you specify the right host or port?\n", strings.TrimPrefix(c.api.URL, "https://"))
	default:
		fmt.Fprintf(os.Stderr, "error: kubectl %s: %v\n", strings.Join(args, " "), err)
	}
	os.Exit(1)
}

func (c *command) parse(args []string) (words []string, err error) {
	set := flag.NewFlagSet("kubectl", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for name, target := range map[string]*string{
		"raw": &c.raw, "f": &c.file, "o": &c.output, "output": &c.output, "p": &c.patch, "patch": &c.patch,
		"type": &c.patchType, "n": &c.namespace, "namespace": &c.namespace,
	} {
		set.StringVar(target, name, "", "")
	}
	set.BoolVar(&c.wait, "wait", true, "")
	set.BoolVar(&c.ignoreNotFound, "ignore-not-found", false, "")
	set.BoolVar(&c.overwrite, "overwrite", false, "")
	set.DurationVar(&c.timeout, "timeout", 0, "")
	config := set.String("kubeconfig", cmp.Or(os.Getenv("KUBECONFIG"), "/etc/rancher/k3s/k3s.yaml"), "")
	requestTimeout := set.Duration("request-timeout", 0, "")
	if slices.Contains(args, "drain") {
		for _, name := range []string{"ignore-daemonsets", "delete-emptydir-data", "force", "disable-eviction"} {
			set.Bool(name, false, "")
		}
		set.Int("grace-period", 0, "")
		set.Int("skip-wait-for-delete-timeout", 0, "")
		set.String("pod-selector", "", "")
	}
	for err = set.Parse(args); err == nil && set.NArg() > 0; err = set.Parse(set.Args()[1:]) {
		words = append(words, set.Arg(0))
	}
	if err == nil {
		c.api, err = kube.FromConfig(*config)
	}
	if err == nil {
		c.api = c.api.Within(*requestTimeout)
	}
	return words, err
}

func (c *command) run(words []string) error {
	if len(words) == 1 && words[0] == "get" && c.raw != "" {
		var answer []byte
		err := c.api.Get(c.raw, &answer)
		os.Stdout.Write(answer)
		return err
	}
	if len(words) == 1 && c.raw != "" && c.file == "-" {
		return c.send(words[0])
	}
	if len(words) < 2 {
		return errUnsupported
	}
	verb := words[0]
	if verb == "cordon" || verb == "uncordon" || verb == "drain" {
		return c.cordon(verb, strings.TrimPrefix(words[1], "node/"))
	}
	rest := append(strings.SplitN(words[1], "/", 2), words[2:]...)
	noun := strings.TrimSuffix(rest[0], "s")
	path := map[string]string{"node": kube.Nodes, "secret": kube.Secrets, "pv": "/api/v1/persistentvolumes", "persistentvolume": "/api/v1/persistentvolumes"}[noun]
	if path == "" || noun == "secret" && c.namespace != "kube-system" {
		return errUnsupported
	}
	if len(rest) == 1 && verb == "get" && c.output == "json" {
		var list kube.List[any]
		err := c.api.Get(path, &list)
		return show(kube.Object{"apiVersion": "v1", "kind": "List", "items": list.Items, "metadata": kube.Object{"resourceVersion": ""}}, err)
	}
	if len(rest) < 2 {
		return errUnsupported
	}
	name, extra := rest[1], rest[2:]
	path += "/" + name
	switch {
	case verb == "annotate" && len(extra) > 0:
		return report(c.annotate(path, extra), "%s/%s annotated", noun, name)
	case len(extra) > 0:
		return errUnsupported
	case verb == "get" && c.output == "json":
		var object any
		err := c.api.Get(path, &object)
		return show(object, err)
	case verb == "patch" && c.patchType == "merge" && json.Valid([]byte(c.patch)):
		return report(c.api.Patch(path, json.RawMessage(c.patch)), "%s/%s patched", noun, name)
	case verb == "delete":
		return report(c.delete(path), "%s %q deleted", noun, name)
	}
	return errUnsupported
}

// send gives the API the object on standard input, as `create --raw` and `replace --raw` do.
func (c *command) send(verb string) error {
	request := map[string]func(string, any, any) error{"create": c.api.Post, "replace": c.api.Put}[verb]
	if request == nil {
		return errUnsupported
	}
	var body json.RawMessage
	var answer []byte
	err := json.NewDecoder(os.Stdin).Decode(&body)
	if err == nil {
		err = request(c.raw, body, &answer)
	}
	os.Stdout.Write(answer)
	return err
}

func show(value any, err error) error {
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "    ")
	return encoder.Encode(value)
}

func report(err error, format string, args ...any) error {
	if err == nil {
		fmt.Printf(format+"\n", args...)
	}
	return err
}

func (c *command) cordon(verb, name string) error {
	spec := kube.Object{"unschedulable": true}
	if verb == "uncordon" {
		spec["unschedulable"] = nil
	}
	return report(c.api.Patch(kube.Nodes+"/"+name, kube.Object{"spec": spec}), "node/%s %sed", name, verb)
}

func (c *command) annotate(path string, items []string) error {
	var object struct{ Metadata kube.Metadata }
	if err := c.api.Get(path, &object); err != nil {
		return err
	}
	annotations := kube.Object{}
	for _, item := range items {
		key, value, sets := strings.Cut(item, "=")
		if old, found := object.Metadata.Annotations[key]; found && old != value && !c.overwrite {
			return fmt.Errorf("--overwrite is false but found the following declared annotation(s): '%s' already has a value (%s)", key, old)
		}
		if sets {
			annotations[key] = value
		} else {
			annotations[strings.TrimSuffix(key, "-")] = nil
		}
	}
	return c.api.Patch(path, kube.Object{"metadata": kube.Object{"annotations": annotations}})
}

func (c *command) delete(path string) error {
	if err := c.api.Delete(path); err != nil || !c.wait {
		return err
	}
	for start := time.Now(); c.timeout == 0 || time.Since(start) < c.timeout; time.Sleep(200 * time.Millisecond) {
		if err := c.api.Get(path, nil); kube.Is(err, http.StatusNotFound) {
			return nil
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			return err
		}
	}
	return errors.New("timed out waiting for the condition")
}
