import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { keepData } from "../../../components/addons/helm-post-renderer";

const KEEP = { "helm.sh/resource-policy": "keep" };
const rendered = (manifest) => parseAllDocuments(keepData(manifest)).map((document) => document.toJS());

test.each([
  ["v1", "Namespace"],
  ["v1", "PersistentVolume"],
  ["v1", '"PersistentVolumeClaim"'],
  ["apiextensions.k8s.io/v1", "CustomResourceDefinition"],
])("Helm is told to keep a %s %s", (apiVersion, kind) => {
  const manifest = `---\n# Source: a.yaml\napiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: a\n  annotations:\n`;
  expect(rendered(manifest).map(({ metadata }) => metadata)).toEqual([{ name: "a", annotations: KEEP }]);
});

test("other documents pass through unchanged, even those that mention such a kind", () => {
  const manifest = [
    "---\napiVersion: v1\nkind: ConfigMap\ndata:\n  text: |\n    ---\n    kind: Namespace\n",
    "--- # a comment\napiVersion: example.com/v1\nkind: Namespace\nmetadata: { name: a }\n",
    "---\n# Source: empty.yaml\n",
  ].join("");
  expect(keepData(manifest)).toBe(manifest);
});

test("a marked object has the values that Kubernetes would have read", () => {
  const [claim, next] = rendered(`---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: a
  labels: { app: first, app: last }
  annotations: { quoted: "yes", helm.sh/resource-policy: delete }
spec: { readOnly: yes, mode: 0644 }
---
kind: Secret
`);
  expect(claim.metadata).toEqual({ name: "a", labels: { app: "last" }, annotations: { quoted: "yes", ...KEEP } });
  expect(claim.spec).toEqual({ readOnly: true, mode: 420 });
  expect(next).toEqual({ kind: "Secret" });
});

test("the items of a List become documents, where Helm finds the mark", () => {
  const items = ["Namespace", "Secret"].map((kind) => ({ apiVersion: "v1", kind, metadata: { name: "a" } }));
  const documents = rendered(`---\n${JSON.stringify({ apiVersion: "v1", kind: "List", items })}\n`);
  expect(documents.map(({ kind, metadata }) => [kind, metadata.annotations])).toEqual([
    ["Namespace", KEEP],
    ["Secret", undefined],
  ]);
});
