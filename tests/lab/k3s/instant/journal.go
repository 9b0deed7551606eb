package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"k3slab/cli"
	"k3slab/kube"
)

// entry is a key's latest value, or nil once deleted. The lab's machines share a clock, so the later time wins.
type entry struct {
	Time  int64
	Value []byte
}

type entries map[string]entry

// journal is a map whose changes are appended to a file, one JSON line each.
type journal struct {
	lock    sync.Mutex
	entries entries
	file    *os.File
}

func readEntries(file string) (entries, error) {
	text, err := os.ReadFile(file)
	all := entries{}
	for line := range bytes.Lines(text) {
		if err := json.Unmarshal(line, &all); err != nil {
			return nil, err
		}
	}
	return all, err
}

func (e entries) line() []byte { return append(kube.JSON(e), '\n') }

func (j *journal) open(file string) {
	j.lock.Lock()
	defer j.lock.Unlock()
	j.file = cli.Must(os.OpenFile(file, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	j.entries = cli.Must(readEntries(file))
}

func (j *journal) merge(incoming entries) {
	j.lock.Lock()
	defer j.lock.Unlock()
	newer := maps.Clone(incoming)
	maps.DeleteFunc(newer, func(key string, e entry) bool { return e.Time <= j.entries[key].Time })
	if len(newer) > 0 {
		maps.Copy(j.entries, newer)
		cli.Must(j.file.Write(newer.line()))
	}
}

func (j *journal) all() entries {
	j.lock.Lock()
	defer j.lock.Unlock()
	return maps.Clone(j.entries)
}

func (j *journal) get(key string) []byte {
	j.lock.Lock()
	defer j.lock.Unlock()
	return j.entries[key].Value
}

func (j *journal) list(prefix string) []json.RawMessage {
	all, values := j.all(), []json.RawMessage{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if strings.HasPrefix(key, prefix) && all[key].Value != nil {
			values = append(values, all[key].Value)
		}
	}
	return values
}
