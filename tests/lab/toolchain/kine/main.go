// Command kine serves etcd's API from PostgreSQL, with the library that k3s embeds for that.
// Kine's own command has every other driver too, and takes several times as long to build.
package main

import (
	"context"
	"net"
	"os"
	"sync"
	"time"

	"github.com/k3s-io/kine/pkg/drivers"
	_ "github.com/k3s-io/kine/pkg/drivers/pgsql"
	"github.com/k3s-io/kine/pkg/server"
	"github.com/k3s-io/kine/pkg/tls"
	"github.com/sirupsen/logrus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

func main() {
	ctx := context.Background()
	_, backend, err := drivers.New(ctx, &sync.WaitGroup{}, &drivers.Config{
		Endpoint:         os.Getenv("KINE_ENDPOINT"),
		BackendTLSConfig: tls.Config{CAFile: os.Getenv("KINE_CAFILE"), CertFile: os.Getenv("KINE_CERTFILE"), KeyFile: os.Getenv("KINE_KEYFILE")},
		CompactInterval:  5 * time.Minute, CompactTimeout: 5 * time.Second,
		CompactMinRetain: 1000, CompactBatchSize: 1000, PollBatchSize: 500,
	})
	check("failed to create driver for configured endpoint", err)
	check("starting kine backend", backend.Start(ctx))

	// gRPC's default would hang up on the API server for pinging too often.
	api := grpc.NewServer(grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}))
	server.New(backend, "http", 5*time.Second, "3.5.13").Register(api)
	listener, err := net.Listen("tcp", os.Getenv("KINE_LISTEN_ADDRESS"))
	check("creating listener", err)
	check("serving", api.Serve(listener))
}

func check(step string, err error) {
	if err != nil {
		logrus.Fatalf("%s: %v", step, err)
	}
}
