// The parts of the product that the contract goes through.
export { waitUntil } from "../../providers/common/wait";
export { resolveRelease } from "../../providers/host/artifacts/release";
export { stagedPath } from "../../providers/host/artifacts/stage";
export { differences, reconcile, undoChanges } from "../../providers/host/changes";
export { credentialsIn, expiryOf, leafCertificate } from "../../providers/host/k3s/certificates";
export { saveEtcdSnapshot, storedToken } from "../../providers/host/k3s/datastore";
export { renderConfig } from "../../providers/host/k3s/files";
export { restartService } from "../../providers/host/k3s/service";
export { k3sStateOf } from "../../providers/host/k3s/state";
export { serviceStatus, unit } from "../../providers/host/os/services";
export { renderUnit } from "../../providers/host/os/systemd";
export { Api, askOwnNode } from "../../providers/kubernetes/api";
export { cordon, drain, uncordon } from "../../providers/kubernetes/drain";
export { copiedFile, file, symlink } from "../../providers/ledger/file";
export { stageRelease } from "../../providers/procedures/node/staging";
export type { Machine } from "../../providers/ssh/machine";
export { connect, disconnectAll } from "../../providers/ssh/pool";
export { sh } from "../../providers/ssh/shell";
