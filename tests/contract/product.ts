// The parts of the product that the contract goes through.
export { resolveRelease } from "../../providers/artifacts/release";
export { stagedPath } from "../../providers/artifacts/stage";
export { Api, askOwnNode, kubectl } from "../../providers/cluster/api";
export { cordon, drain, uncordon } from "../../providers/cluster/drain";
export { saveEtcdSnapshot } from "../../providers/cluster/snapshot";
export { storedToken } from "../../providers/cluster/token";
export { credentialsIn, expiryOf, leafCertificate } from "../../providers/k3s/certificates";
export { renderConfig, renderUnit } from "../../providers/k3s/render";
export { restartService } from "../../providers/k3s/service";
export { stageRelease } from "../../providers/k3s/staging";
export { standingOf } from "../../providers/k3s/standing";
export { copiedFile, file, symlink } from "../../providers/ledger/file";
export { differences, reconcile, release } from "../../providers/ledger/reconcile";
export { observeUnit, unit } from "../../providers/ledger/unit";
export type { Machine } from "../../providers/remote/machine";
export { connect, disconnectAll } from "../../providers/remote/pool";
export { sh } from "../../providers/remote/shell";
export { waitUntil } from "../../providers/wait";
