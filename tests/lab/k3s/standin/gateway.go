package main

import (
	"errors"
	"fmt"
	"time"

	"k3slab/cli"
	"k3slab/kube"
	"k3slab/pki"
)

// This file is what the supervisor asks of etcd, through its JSON gateway.

const etcdTimeout = 5 * time.Second

var bootstrapKey = []byte("/bootstrap")

func (e *etcd) Ready() error {
	return e.local.Post("/v3/kv/range", kube.Object{"key": bootstrapKey, "count_only": true}, nil)
}

func (e *etcd) Bootstrap() ([]byte, error) {
	var answer struct{ Kvs []struct{ Value []byte } }
	if err := e.local.Post("/v3/kv/range", kube.Object{"key": bootstrapKey}, &answer); err != nil || len(answer.Kvs) == 0 {
		return nil, err
	}
	return answer.Kvs[0].Value, nil
}

func (e *etcd) SaveBootstrap(sealed []byte) error {
	return e.local.Post("/v3/kv/put", kube.Object{"key": bootstrapKey, "value": sealed}, nil)
}

func (e *etcd) Leads() bool {
	var status struct {
		Header struct {
			ID string `json:"member_id"`
		}
		Leader string
	}
	return e.local.Post("/v3/maintenance/status", kube.Object{}, &status) == nil && status.Leader == status.Header.ID
}

func (e *etcd) Healthy(m member) bool {
	if len(m.ClientURLs) == 0 {
		return false
	}
	client := kube.NewClient(m.ClientURLs[0], kube.Mutual(e.server.CA("etcd/server-ca"), pki.Load(e.server.TLS("etcd/client"))))
	defer client.HTTP.CloseIdleConnections()
	return client.Within(etcdTimeout).Get("/version", nil) == nil
}

func (e *etcd) Members() (members []member, err error) {
	var answer struct {
		Members []struct {
			member
			ID uint64 `json:"ID,string"`
		}
	}
	err = e.local.Post("/v3/cluster/member/list", kube.Object{}, &answer)
	for _, m := range answer.Members {
		m.member.ID = m.ID
		members = append(members, m.member)
	}
	return members, err
}

func (e *etcd) AddLearner(m member) error {
	return e.local.Post("/v3/cluster/member/add", kube.Object{"peerURLs": m.PeerURLs, "isLearner": true}, nil)
}

// Remove hands the leadership, and with it the job, to another server if this one is to go.
func (e *etcd) Remove(leaver member) error {
	if !leaver.Same(e.server.Self()) {
		return e.local.Post("/v3/cluster/member/remove", kube.Object{"ID": fmt.Sprint(leaver.ID)}, nil)
	}
	members, err := e.Members()
	for _, m := range members {
		if m.ID != leaver.ID && !m.IsLearner && e.Healthy(m) {
			err = e.local.Post("/v3/maintenance/transfer-leadership", kube.Object{"targetID": fmt.Sprint(m.ID)}, nil)
			break
		}
	}
	return errors.Join(errors.New("the leadership has to move first"), err)
}

// manageLearners promotes a learner that has caught up, and evicts one that has not in five minutes.
func (e *etcd) manageLearners() {
	since := map[uint64]time.Time{}
	for range time.Tick(time.Second) {
		members, _ := e.Members()
		for _, m := range members {
			if !m.IsLearner || !e.Leads() {
				continue
			}
			if since[m.ID].IsZero() {
				since[m.ID] = time.Now()
			}
			if m.Name != "" && e.local.Post("/v3/cluster/member/promote", kube.Object{"ID": fmt.Sprint(m.ID)}, nil) == nil {
				cli.Info("Promoted learner %s", m.Name)
			} else if time.Since(since[m.ID]) > 5*time.Minute && e.Remove(m) == nil {
				cli.Warn("Removed learner %s from etcd cluster", m.Name)
			}
		}
	}
}
