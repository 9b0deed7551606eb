package cli

import (
	"cmp"
	"flag"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Options are a command's flags, from the command line over the config files over the environment.
type Options struct {
	Args   []string // the command, the config files as flags, then the command line
	values map[string][]string
}

var defaults = map[string]string{
	"data-dir": "/var/lib/rancher/k3s", "write-kubeconfig": "/etc/rancher/k3s/k3s.yaml", "write-kubeconfig-mode": "600",
	"https-listen-port": "6443", "lb-server-port": "6444", "cluster-domain": "cluster.local", "flannel-backend": "vxlan",
	"egress-selector-mode": "agent", "secrets-encryption-provider": "aescbc", "service-node-port-range": "30000-32767",
	"snapshotter": "overlayfs", "pause-image": "rancher/mirrored-pause:3.6",
}

func Parse(command string, args []string, tables ...Flags) *Options {
	o := &Options{values: map[string][]string{}}
	set := flag.NewFlagSet(command, flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, table := range tables {
		o.define(set.Func, table.String+" "+table.List, func(string) error { return nil })
		o.define(set.BoolFunc, table.Bool, func(text string) error { _, err := strconv.ParseBool(text); return err })
		o.define(set.Func, table.Int, func(text string) error { _, err := strconv.Atoi(text); return err })
		o.define(set.Func, table.Duration, func(text string) error { _, err := time.ParseDuration(text); return err })
	}
	o.Args = []string{command}
	for _, s := range readSettings(args) {
		if set.Lookup(s.key) == nil && command != "agent" {
			if command == "server" {
				Warn("Unknown flag --%s found in config.yaml, skipping", s.key)
			}
			continue
		}
		for _, value := range s.values {
			o.Args = append(o.Args, "--"+s.key+"="+value)
		}
	}
	o.Args = append(o.Args, args...)
	Check(set.Parse(o.Args[1:]))
	for name, variable := range environment {
		if value := os.Getenv(variable); value != "" && o.values[name] == nil && set.Lookup(name) != nil {
			Check(set.Set(name, value))
		}
	}
	return o
}

func (o *Options) define(add func(string, string, func(string) error), names string, check func(string) error) {
	for _, name := range strings.Fields(names) {
		record := func(text string) error {
			o.values[name] = append(o.values[name], text)
			return check(text)
		}
		add(name, "", record)
		if alias := aliases[name]; alias != "" {
			add(alias, "", record)
		}
	}
}

func (o *Options) List(name string) []string { return slices.Clone(o.values[name]) }

func (o *Options) String(name string) string {
	if values := o.values[name]; len(values) > 0 {
		return cmp.Or(values[len(values)-1], defaults[name])
	}
	return defaults[name]
}

func (o *Options) Bool(name string) bool {
	value, _ := strconv.ParseBool(o.String(name))
	return value
}

// Split is for the few lists whose items k3s splits at commas.
func (o *Options) Split(name string) []string {
	return strings.FieldsFunc(strings.Join(o.values[name], ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// Path is a path below the data directory.
func (o *Options) Path(parts ...string) string {
	return filepath.Join(o.String("data-dir"), filepath.Join(parts...))
}

// Secret reads a token flag, or the file that beats it.
func (o *Options) Secret(name string) string {
	file := o.String(name + "-file")
	if file == "" {
		return o.String(name)
	}
	for deadline := time.Now().Add(4 * time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Second) {
		if text, err := os.ReadFile(file); !os.IsNotExist(err) {
			return strings.TrimSpace(string(Must(text, err)))
		}
		Info("Waiting for file %q to be created", file)
	}
	Fatal("Error: Timeout while trying to read the file")
	return ""
}

// Component lays the items of a flag such as kubelet-arg over k3s's own arguments for that component.
func (o *Options) Component(name string, own map[string]string) (args []string) {
	merged, given := map[string][]string{}, map[string]bool{}
	for key, value := range own {
		merged[key] = []string{value}
	}
	for _, item := range o.values[name] {
		key, value, hasValue := strings.Cut(strings.TrimLeft(item, "-"), "=")
		if !hasValue {
			value = "true"
		}
		key, appends := strings.CutSuffix(key, "+")
		if !appends && !given[key] {
			merged[key] = nil
		}
		merged[key], given[key] = append(merged[key], value), true
	}
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		for _, value := range merged[key] {
			args = append(args, "--"+key+"="+value)
		}
	}
	return args
}

// ComponentValue is what a flag such as kubelet-arg sets one of the component's own flags to.
func (o *Options) ComponentValue(name, key, fallback string) string {
	for _, arg := range o.Component(name, nil) {
		if value, found := strings.CutPrefix(arg, "--"+key+"="); found {
			fallback = value
		}
	}
	return fallback
}
