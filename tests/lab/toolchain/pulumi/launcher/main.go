// A small pulumi-language-nodejs, for machines that cannot download Pulumi's own: that one is not published as a
// Go module. It only starts the program; the engine and the SDK are the real ones.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// The SDK exits with this code when it has already shown the error.
const alreadyReported = 32

type launcher struct {
	rpc.UnimplementedLanguageRuntimeServer
	engine string
}

func (launcher) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{}, nil
}

func (launcher) GetRequiredPackages(context.Context, *rpc.GetRequiredPackagesRequest) (*rpc.GetRequiredPackagesResponse, error) {
	return &rpc.GetRequiredPackagesResponse{}, nil
}

func (l launcher) Run(ctx context.Context, request *rpc.RunRequest) (*rpc.RunResponse, error) {
	resolve := exec.CommandContext(ctx, "node", "--print", `require.resolve("@pulumi/pulumi/cmd/run")`)
	resolve.Dir = request.Info.ProgramDirectory
	sdk, err := resolve.Output()
	if err != nil {
		return &rpc.RunResponse{Error: "Node could not find @pulumi/pulumi; run npm ci: " + err.Error()}, nil
	}

	node := exec.CommandContext(ctx, "node", strings.TrimSpace(string(sdk)))
	node.Args = append(node.Args, l.arguments(request)...)
	node.Dir = request.Info.ProgramDirectory
	node.Env = environment(request)
	node.Stdout, node.Stderr = os.Stdout, os.Stderr

	err = node.Run()
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.ExitCode() == alreadyReported {
		return &rpc.RunResponse{Bail: true}, nil
	}
	if err != nil {
		return &rpc.RunResponse{Error: "the program failed: " + err.Error()}, nil
	}
	return &rpc.RunResponse{}, nil
}

func (l launcher) arguments(request *rpc.RunRequest) []string {
	arguments := []string{
		"--monitor", request.MonitorAddress,
		"--engine", l.engine,
		"--organization", request.Organization,
		"--project", request.Project,
		"--root-directory", request.Info.RootDirectory,
		"--stack", request.Stack,
		"--pwd", request.Pwd,
		"--parallel", strconv.Itoa(int(request.Parallel)),
	}
	if request.DryRun {
		arguments = append(arguments, "--dry-run")
	}
	return append(append(arguments, request.Info.EntryPoint), request.Args...)
}

func environment(request *rpc.RunRequest) []string {
	variables := os.Environ()
	if len(request.Config) > 0 {
		config, _ := json.Marshal(request.Config)
		secretKeys, _ := json.Marshal(append([]string{}, request.ConfigSecretKeys...))
		variables = append(variables, "PULUMI_CONFIG="+string(config), "PULUMI_CONFIG_SECRET_KEYS="+string(secretKeys))
	}
	if request.Info.Options.AsMap()["typescript"] != false {
		variables = append(variables, "PULUMI_NODEJS_TYPESCRIPT=true")
	}
	return variables
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	rpc.RegisterLanguageRuntimeServer(server, launcher{engine: os.Args[len(os.Args)-1]})
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(server.Serve(listener))
}
