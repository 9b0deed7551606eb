module github.com/fluxcd/pkg/ssa

go 1.26.8

require (
	k8s.io/apimachinery v0.33.3
	sigs.k8s.io/structured-merge-diff/v4 v4.6.0
)
