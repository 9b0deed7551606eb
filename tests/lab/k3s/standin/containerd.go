package main

import (
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/supervisor"
)

const containerdSocket = "/run/k3s/containerd/containerd.sock"

const containerdConfig = `version = 2
root = %q
state = "/run/k3s/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.zfs"]
[grpc]
address = %q
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
stream_server_port = "10010"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = %q
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = %q
conf_dir = %q
`

func startContainerd(n *supervisor.Node) {
	plugins, networks := "/opt/cni/bin", "/etc/cni/net.d"
	if n.UsesFlannel() {
		plugins, networks = n.Path("data/cni"), n.Path("agent/etc/cni/net.d")
	}
	root, config := n.Path("agent/containerd"), n.Path("agent/etc/containerd/config.toml")
	host.MakeDirs(root)
	settings := fmt.Appendf(nil, containerdConfig, root, containerdSocket, n.String("pause-image"), n.String("snapshotter"), plugins, networks)
	host.Write(config, append(settings, registryConfig(n)...), 0o600)
	log := cli.Must(os.OpenFile(root+"/containerd.log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	cli.Info("Logging containerd to %s", log.Name())
	process := newChild("containerd", "-c", config)
	process.Env = append(process.Env, "PATH="+cli.Must(filepath.EvalSymlinks(n.Path("data/current/bin")))+":"+os.Getenv("PATH"))
	process.Env = append(process.Env, containerdVariables()...)
	process.onLine = func(line string) { fmt.Fprintln(log, line) }
	process.start()
	waitForSocket(containerdSocket)

	imported := map[string]time.Time{}
	importImages(n, imported)
	go func() {
		for range time.Tick(3 * time.Second) {
			importImages(n, imported)
		}
	}()
}

var decompressors = map[string]func(io.Reader) (io.Reader, error){
	".tar": func(r io.Reader) (io.Reader, error) { return r, nil },
	".gz":  gunzip, ".tgz": gunzip, ".zst": unzstd, ".tzst": unzstd, ".bz2": bunzip, ".tbz": bunzip,
}

func gunzip(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
func bunzip(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }

func unzstd(r io.Reader) (io.Reader, error) {
	command := exec.Command(program("zstd"), "-dc")
	command.Stdin = r
	archive, err := command.Output()
	return bytes.NewReader(archive), err
}

// importImages loads the archives that are new or changed since the last look.
func importImages(n *supervisor.Node, imported map[string]time.Time) {
	entries, _ := os.ReadDir(n.Path("agent/images"))
	for _, entry := range entries {
		file, decompress := n.Path("agent/images", entry.Name()), decompressors[filepath.Ext(entry.Name())]
		info, err := os.Stat(file)
		if err != nil || decompress == nil || imported[file].Equal(info.ModTime()) {
			continue
		}
		imported[file] = info.ModTime()
		content, _ := os.ReadFile(file)
		archive, err := decompress(bytes.NewReader(content))
		if err == nil {
			err = run(archive, program("ctr"), "-a", containerdSocket, "-n", "k8s.io", "images", "import", "--snapshotter", n.String("snapshotter"), "-")
		}
		if err != nil {
			cli.Error("Error encountered while importing %s: %v", file, err)
		} else {
			cli.Info("Imported images from %s", file)
		}
	}
}
