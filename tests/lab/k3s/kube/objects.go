package kube

import "time"

const (
	Nodes   = "/api/v1/nodes"
	Secrets = "/api/v1/namespaces/kube-system/secrets"
)

type Metadata struct {
	Name, UID, ResourceVersion string
	CreationTimestamp          time.Time
	DeletionTimestamp          *time.Time
	Labels, Annotations        map[string]string
	Finalizers                 []string
	OwnerReferences            []struct{ UID string }
}

type Node struct {
	Metadata Metadata
	Spec     struct {
		PodCIDRs      []string
		Unschedulable bool
	}
	Status struct {
		Conditions []struct{ Type, Status, Reason string }
	}
}

type Secret struct {
	Metadata Metadata
	Data     map[string][]byte
}

type List[T any] struct{ Items []T }

func (n Node) Path() string { return Nodes + "/" + n.Metadata.Name }

func Now() string { return time.Now().UTC().Format(time.RFC3339) }

// SetCondition changes one condition of a Node, unless it already has that reason.
func (c Client) SetCondition(node Node, kind, status, reason, message string) error {
	for _, old := range node.Status.Conditions {
		if old.Type == kind && old.Reason == reason {
			return nil
		}
	}
	condition := Object{
		"type": kind, "status": status, "reason": reason, "message": message,
		"lastHeartbeatTime": Now(), "lastTransitionTime": Now(),
	}
	patch := Object{"status": Object{"conditions": []Object{condition}}}
	return c.do("PATCH", node.Path()+"/status", "application/strategic-merge-patch+json", patch, nil)
}
