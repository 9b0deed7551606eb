import { describe, expect, test } from "vitest";
import { kubePod, kubeWorkload } from "../../../providers/kubernetes/workloads";
import { brokenPackaged, isUndecided, judgeListed, judgePackaged } from "../../../providers/procedures/verify/addons";

function workload(name, replicas, availableReplicas, { namespace = "kube-system", annotations = {} } = {}) {
  const spec = { replicas, selector: { matchLabels: { app: name } } };
  return kubeWorkload.parse({ metadata: { name, namespace, annotations }, spec, status: { availableReplicas } });
}

function waiting(app, reason, { restartCount = 0, ...metadata } = {}) {
  return kubePod.parse({
    metadata: { name: `${app}-abc`, namespace: "kube-system", labels: { app }, ...metadata },
    spec: { nodeName: "w1" },
    status: { phase: "Pending", containerStatuses: [{ image: "img:1", restartCount, state: { waiting: { reason } } }] },
  });
}

const coreDns = (...pods) => ({ workloads: [workload("coredns", 1, 0)], pods });

describe("what up and status report of packaged addons", () => {
  const conditions = [
    { type: "PodScheduled", status: "False", reason: "Unschedulable", message: "0/1. preemption: no" },
  ];
  const unplaced = { ...waiting("coredns", ""), spec: {}, status: { ...waiting("coredns", "").status, conditions } };

  test.each([
    [coreDns(waiting("coredns", "ImagePullBackOff")), ["coredns on w1 cannot pull the image img:1"]],
    [coreDns(waiting("coredns", "CrashLoopBackOff", { restartCount: 4 })), ["coredns on w1 keeps crashing"]],
    [coreDns(unplaced), ["coredns fits no node (0/1)"]],
    [
      coreDns(waiting("helm-install-traefik", "ErrImagePull")),
      ["helm-install-traefik on w1 cannot pull the image img:1"],
    ],
    [{ workloads: [workload("coredns", 0, 0), workload("mine", 0, 0)], pods: [] }, ["coredns is scaled to 0 replicas"]],
    [coreDns(waiting("coredns", "ContainerCreating")), []],
    [coreDns(waiting("helm-install-traefik", "CrashLoopBackOff", { restartCount: 1 })), []],
    [coreDns(waiting("coredns", "ErrImagePull", { deletionTimestamp: "2026-01-01T00:00:00Z" })), []],
    [coreDns(waiting("mine", "ErrImagePull")), []],
  ])("case %#", (found, messages) => expect(brokenPackaged(found).map(({ message }) => message)).toEqual(messages));

  test("up waits only while a pod has yet to show how it fares", () => {
    const cases = [
      coreDns(),
      coreDns(waiting("coredns", "ContainerCreating")),
      coreDns(waiting("coredns", "ErrImagePull")),
    ];
    expect([...cases, { workloads: [], pods: [] }].map(isUndecided)).toEqual([true, true, false, false]);
  });
});

test.each([
  [[], coreDns(), "skipped", "all are switched off"],
  [["coredns"], { workloads: [workload("coredns", 1, 1)], pods: [] }, "passed", "available: coredns"],
  [["local-storage"], coreDns(), "failed", "local-path-provisioner is not installed"],
  [
    ["coredns"],
    coreDns(waiting("coredns", "ContainerCreating")),
    "failed",
    /0 of 1 pod available, and is not ready on w1$/,
  ],
  [["coredns"], coreDns(waiting("coredns", "ErrImagePull")), "failed", /^coredns on w1 cannot pull the image img:1$/],
])("verify with the packaged addons %j, case %#", (packaged, found, status, summary) => {
  expect(judgePackaged({ packaged }, found)).toMatchObject({ status, summary: expect.stringMatching(summary) });
});

describe("verify with listed addons", () => {
  const annotations = { "meta.helm.sh/release-name": "db", "meta.helm.sh/release-namespace": "shop" };
  const workloads = [
    workload("web", 2, 2, { namespace: "default" }),
    workload("paused", 0, 0, { namespace: "default" }),
    workload("postgres", 2, 1, { namespace: "data", annotations }),
  ];

  test.each([
    [["ConfigMap/default/web"], "skipped", "no chart or workload"],
    [["Deployment/default/web", "Deployment/default/paused", "Release/shop/crds"], "passed", "2 workloads available"],
    [["DaemonSet/default/web"], "failed", "DaemonSet/default/web is not installed"],
    [["Release/shop/gone"], "failed", "Release/shop/gone is not installed"],
    [["Release/shop/db"], "failed", "postgres has 1 of 2 pods available"],
  ])("%j", (titles, status, summary) => {
    const outcome = judgeListed(titles, { workloads, pods: [] }, ["Release/shop/db", "Release/shop/crds"]);
    expect(outcome).toMatchObject({ status, summary: expect.stringContaining(summary) });
  });
});
