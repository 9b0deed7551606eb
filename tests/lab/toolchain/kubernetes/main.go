// Pulumi's Kubernetes provider, without the generated schema that its Go module omits.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

func main() {
	provider.Serve("kubernetes", "4.34.2", []byte("{}"), []byte("{}"))
}
