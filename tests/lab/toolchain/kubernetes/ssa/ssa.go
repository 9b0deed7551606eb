// Package ssa stands in for Flux's module of that name, of which the provider calls two functions.
// Flux's recent releases return the sets of structured-merge-diff v6, and the provider needs those of v4.
package ssa

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
)

// FieldManager selects the managedFields entries that have this operation and a manager whose name begins with Name.
type FieldManager struct {
	Name          string
	OperationType metav1.ManagedFieldsOperationType
}

// Patch is one operation of a JSON patch.
type Patch struct {
	Op    string                      `json:"op"`
	Path  string                      `json:"path"`
	Value []metav1.ManagedFieldsEntry `json:"value"`
}

// FieldsToSet parses the fields of a managedFields entry.
func FieldsToSet(fields metav1.FieldsV1) (fieldpath.Set, error) {
	var set fieldpath.Set
	err := set.FromJSON(bytes.NewReader(fields.Raw))
	return set, err
}

// PatchReplaceFieldsManagers returns a JSON patch that hands every field of the former managers to the heir,
// as if the heir had applied it. The patch is empty if they manage nothing.
func PatchReplaceFieldsManagers(object *unstructured.Unstructured, former []FieldManager, heir string) ([]Patch, error) {
	var kept, merged []metav1.ManagedFieldsEntry
	inherits := false
	for _, entry := range object.GetManagedFields() {
		switch {
		case entry.Subresource != "":
			kept = append(kept, entry)
		case entry.Manager == heir && entry.Operation == metav1.ManagedFieldsOperationApply:
			// The heir's own entry goes first, because the first gives the merged one its API version and time.
			merged = slices.Insert(merged, 0, entry)
		case isManagedBy(entry, former):
			merged = append(merged, entry)
			inherits = true
		default:
			kept = append(kept, entry)
		}
	}
	if !inherits {
		return []Patch{}, nil
	}

	fields, err := unionOfFields(merged)
	if err != nil {
		return nil, err
	}
	entry := merged[0]
	entry.Manager = heir
	entry.Operation = metav1.ManagedFieldsOperationApply
	entry.FieldsV1 = &metav1.FieldsV1{Raw: fields}
	return []Patch{{Op: "replace", Path: "/metadata/managedFields", Value: append(kept, entry)}}, nil
}

func isManagedBy(entry metav1.ManagedFieldsEntry, managers []FieldManager) bool {
	return slices.ContainsFunc(managers, func(manager FieldManager) bool {
		return entry.Operation == manager.OperationType && strings.HasPrefix(entry.Manager, manager.Name)
	})
}

func unionOfFields(entries []metav1.ManagedFieldsEntry) ([]byte, error) {
	union := fieldpath.NewSet()
	for _, entry := range entries {
		if entry.FieldsV1 == nil {
			continue
		}
		set, err := FieldsToSet(*entry.FieldsV1)
		if err != nil {
			return nil, fmt.Errorf("reading the fields that %s manages: %w", entry.Manager, err)
		}
		union = union.Union(&set)
	}
	return union.ToJSON()
}
