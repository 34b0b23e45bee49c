package runtime

import (
	"context"

	"boxbuild/internal/export"
)

// PodOptions describes a box for a cluster: its Spec, Name, Command and Architecture,
// the Secret that has its keys and further Secrets, a PullSecret, and the claims'
// Storage and StorageClass. Spec.Image and Name are required.
type PodOptions = export.PodOptions

// EditorOptions describes a box for an editor: its Spec, Workspace, the Output
// folder, and Secrets to take from the editor's environment.
type EditorOptions = export.EditorOptions

// ExportReport has the Gaps between an export and a run, and the Steps that put it to use.
type ExportReport = export.Report

// Manifests has a box's Kubernetes objects, as YAML, and their [ExportReport].
type Manifests = export.Manifests

// ExportKubernetes returns a box as a NetworkPolicy, claims and a Pod, with the
// isolation of a run. It needs no engine, and asks the images' registries for their
// digests. A variable that looks like a secret becomes a reference to the Secret.
func ExportKubernetes(ctx context.Context, opts PodOptions) (Manifests, error) {
	return export.Kubernetes(ctx, isolation, opts)
}

// ExportDevcontainer writes devcontainer.json and a Compose file, with which an editor
// starts the box on this engine. It replaces only files that it wrote.
func (e *Engine) ExportDevcontainer(ctx context.Context, opts EditorOptions) (ExportReport, error) {
	return export.Devcontainer(ctx, e.boxes, opts)
}
