// Package host is what k3s reads from its machine and does to it.
package host

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"

	"k3slab/cli"
)

func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func Read(path string) []byte { return cli.Must(os.ReadFile(path)) }

// Text is a file's trimmed content, or nothing.
func Text(path string) string {
	content, _ := os.ReadFile(path)
	return strings.TrimSpace(string(content))
}

func MakeDirs(paths ...string) {
	for _, path := range paths {
		cli.Check(os.MkdirAll(path, 0o755))
	}
}

// Write replaces a file in one step.
func Write(path string, content []byte, mode os.FileMode) {
	MakeDirs(filepath.Dir(path))
	cli.Check(os.WriteFile(path+".tmp", content, mode))
	cli.Check(os.Chmod(path+".tmp", mode))
	cli.Check(os.Rename(path+".tmp", path))
}

func Link(target, path string) {
	os.Remove(path)
	cli.Check(os.Symlink(target, path))
}

// Remember returns what a file holds, writing fresh into it first if it holds nothing.
func Remember(path, fresh string) string {
	if Text(path) == "" {
		Write(path, []byte(fresh), 0o600)
	}
	return Text(path)
}

func RandomHex(length int) string {
	bytes := make([]byte, length/2)
	rand.Read(bytes)
	return hex.EncodeToString(bytes)
}

func Hash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// Unpack makes data/<hash>/bin on first use, has fill put the programs there, and moves the links.
func Unpack(o *cli.Options, fill func(bin string)) {
	dir, current := o.Path("data", Hash([]byte(cli.Version))), o.Path("data/current")
	if !Exists(dir) {
		cli.Info("Preparing data dir %s", dir)
		staging := dir + "-tmp" + RandomHex(8)
		MakeDirs(staging + "/bin")
		fill(staging + "/bin")
		if os.Rename(staging, dir) != nil {
			os.RemoveAll(staging) // another k3s command was faster
		}
	}
	if target, _ := os.Readlink(current); target != dir {
		os.Rename(current, o.Path("data/previous"))
		os.Symlink(dir, current)
	}
}
