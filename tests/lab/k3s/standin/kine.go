package main

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"k3slab/cli"
	"k3slab/host"
)

// kine is an external datastore. It listens where etcd would, but has no JSON gateway, so etcdctl does the asking.
// It has no members or snapshots, and the supervisor asks for none.
type kine struct{ *etcd }

func (k kine) Start([]member) {
	if !host.Exists(program("kine")) {
		cli.Fatal("Error: the stand-in needs kine for datastore-endpoint; see docs/stand-in.md")
	}
	process := newChild("kine")
	process.Env = append(process.Env, "KINE_LISTEN_ADDRESS="+strings.TrimPrefix(localClientURL, "http://"))
	for _, name := range []string{"endpoint", "cafile", "certfile", "keyfile"} {
		process.Env = append(process.Env, "KINE_"+strings.ToUpper(name)+"="+k.server.String("datastore-"+name))
	}
	process.start()
}

// Leads holds on every server. k3s would elect one, but the controllers' work can be done twice.
func (kine) Leads() bool { return true }

func (k kine) Ready() error {
	_, err := k.Bootstrap()
	return err
}

func (kine) Bootstrap() ([]byte, error) {
	sealed, _, err := readBootstrap()
	return sealed, err
}

// SaveBootstrap uses a transaction, which is how kine takes an update.
func (kine) SaveBootstrap(sealed []byte) error {
	_, revision, err := readBootstrap()
	if err != nil {
		return err
	}
	var answer struct{ Succeeded bool }
	value := base64.StdEncoding.EncodeToString(sealed)
	transaction := fmt.Sprintf("mod(%[1]q) = \"%[2]d\"\n\nput %[1]s %[3]s\n\nget %[1]s\n\n", bootstrapKey, revision, value)
	if err := askKine(transaction, &answer, "txn"); err != nil || answer.Succeeded {
		return err
	}
	return errors.New("another server has saved the bootstrap data")
}

func readBootstrap() (sealed []byte, revision int64, err error) {
	var answer struct {
		Kvs []struct {
			Value    []byte
			Revision int64 `json:"mod_revision"`
		}
	}
	if err := askKine("", &answer, "get", string(bootstrapKey)); err != nil || len(answer.Kvs) == 0 {
		return nil, 0, err
	}
	sealed, err = base64.StdEncoding.DecodeString(string(answer.Kvs[0].Value))
	return sealed, answer.Kvs[0].Revision, err
}

func askKine(input string, answer any, args ...string) error {
	command := exec.Command(program("etcdctl"), append([]string{"--endpoints=" + localClientURL, "--write-out=json"}, args...)...)
	command.Stdin, command.Env = strings.NewReader(input), environment()
	output, err := command.Output()
	if err != nil {
		return fmt.Errorf("kine does not answer: %w", err)
	}
	return json.Unmarshal(output, answer)
}
