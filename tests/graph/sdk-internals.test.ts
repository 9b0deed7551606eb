// Each test fails when a new SDK stops doing what providers/pulumi/sdk-internals.ts relies on.
import * as pulumi from "@pulumi/pulumi";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { K3sResource } from "../../providers/pulumi/resource";
import {
  absentIfUnknown,
  hasSucceeded,
  isConfigSecret,
  onFailedResource,
  providerStub,
  unfinishedStep,
  UNKNOWN,
  withoutCallStacks,
} from "../../providers/pulumi/sdk-internals";

const HOST = require.resolve("@pulumi/pulumi/cmd/dynamic-provider");
const fromSdk = createRequire(HOST);

test("the value that stands for an unknown one", () => {
  expect(UNKNOWN).toBe(fromSdk("../../runtime/rpc").unknownValue);
});

test("the runtime tells which config keys are secret", () => {
  pulumi.runtime.setAllConfig({ "k3s:token": "t", "k3s:version": "v" }, ["k3s:token"]);
  expect(["k3s:token", "k3s:version"].map((key) => isConfigSecret(pulumi.runtime, key))).toEqual([true, false]);
  pulumi.runtime.setAllConfig({}, []);
});

test("a result is on the resource under its name", async () => {
  await pulumi.runtime.setMocks({ newResource: () => ({ id: "id", state: { answer: 42 } }), call: () => ({}) });
  const resource = new K3sResource("Probe", "probe", {}, {}, ["answer"]);
  expect(await new Promise((resolve) => resource.result("answer").apply(resolve))).toBe(42);
});

test("a node's resource sends all its inputs, and has Outputs only for its results and its node", async () => {
  const newResource = ({ inputs }) => ({ id: "id", state: { answer: inputs.question } });
  await pulumi.runtime.setMocks({ newResource, call: () => ({}) });
  const resource = new K3sResource("Probe", "slim", { node: "w1", question: 42 }, {}, ["answer"]);
  expect(await new Promise((resolve) => resource.result("answer").apply(resolve))).toBe(42);
  expect(["answer", "node", "question"].filter((key) => key in resource)).toEqual(["answer", "node"]);
});

test("a result that the state lacks is unknown in a preview, and can be taken for absent", async () => {
  await pulumi.runtime.setMocks({ newResource: () => ({ id: "id", state: {} }), call: () => ({}) }, "p", "s", true);
  const result = new K3sResource("Probe", "lacking", {}, {}, ["answer"]).result("answer");
  expect(await pulumi.runtime.serializeProperties("", { result, absent: absentIfUnknown(result) })).toEqual({
    result: UNKNOWN,
  });
});

test("the call stack that the SDK saves with a resource can be left out", () => {
  const { getStackTrace } = fromSdk("../../runtime/stackTrace");
  expect(getStackTrace(0).length).toBeGreaterThan(0);
  expect(withoutCallStacks(() => getStackTrace(0))).toEqual([]);
});

test("the SDK asks the engine's answer whether a resource has failed, and that can be overheard", async () => {
  const { RegisterResourceResponse, Result } = fromSdk("../../proto/resource_pb");
  await pulumi.runtime.setMocks({ newResource: () => ({ id: "id", state: {} }), call: () => ({}) });
  const monitor = pulumi.runtime.getMonitor();
  const handle = vi.fn();
  onFailedResource(handle);
  const register = async (result) => {
    monitor.registerResource = (_request, answer) =>
      answer(null, new RegisterResourceResponse().setUrn("urn").setResult(result));
    await hasSucceeded(new K3sResource("Probe", "probe", {}, {}, ["answer"]));
  };

  await register(Result.SUCCESS);
  expect(handle).not.toHaveBeenCalled();
  await register(Result.FAIL);
  expect(handle).toHaveBeenCalled();
});

describe("the dynamic provider's host", () => {
  const { Struct } = fromSdk("google-protobuf/google/protobuf/struct_pb");
  const messages = fromSdk("../../proto/provider_pb");
  const project = mkdtempSync(join(tmpdir(), "k3s-pulumi-"));
  let host, client;

  beforeAll(async () => {
    const failure = { ...unfinishedStep(new Error("halfway"), "k3s", { done: 1 }, providerStub("Probe")) };
    const installed = join(project, "node_modules/k3s-pulumi");
    mkdirSync(installed, { recursive: true });
    writeFileSync(
      join(installed, "provider.js"),
      `exports.provider = (type) => ({
        create: async () => ({ id: "k3s", outs: { type, argv: process.argv.slice(1) } }),
        update: async () => { throw Object.assign(new Error("halfway"), ${JSON.stringify(failure)}); },
      });`,
    );
    host = spawn(process.execPath, [HOST, "127.0.0.1:1"], { cwd: project });
    const [port] = await once(host.stdout, "data");
    const { ResourceProviderClient } = fromSdk("../../proto/provider_grpc_pb");
    client = new ResourceProviderClient(
      `127.0.0.1:${String(port).trim()}`,
      fromSdk("@grpc/grpc-js").credentials.createInsecure(),
      { "grpc.enable_http_proxy": 0 },
    );
  }, 120_000);

  afterAll(() => {
    client?.close();
    host?.kill();
    rmSync(project, { recursive: true });
  });

  const stub = () => Struct.fromJavaScript(providerStub("Probe"));

  test("loads the installed code through the stub, and has the engine's address as its last argument", async () => {
    const created = await promisify(client.create.bind(client))(new messages.CreateRequest().setProperties(stub()));
    expect(created.getProperties().toJavaScript()).toEqual({
      ...providerStub("Probe"),
      type: "Probe",
      argv: [expect.stringContaining("dynamic-provider"), "127.0.0.1:1"],
    });
  });

  test("passes on the state of an update that did not finish", async () => {
    const request = new messages.UpdateRequest().setId("k3s").setOlds(stub()).setNews(stub());
    const error = await promisify(client.update.bind(client))(request).catch((thrown) => thrown);
    const status = fromSdk("../../proto/status_pb").Status.deserializeBinary(
      error.metadata.get("grpc-status-details-bin")[0],
    );
    const detail = messages.ErrorResourceInitFailed.deserializeBinary(status.getDetailsList()[0].getValue_asU8());
    expect(detail.getReasonsList()).toEqual(["halfway"]);
    expect(detail.getProperties().toJavaScript()).toEqual({ done: 1, ...providerStub("Probe") });
  });
});
