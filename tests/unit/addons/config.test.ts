import * as fc from "fast-check";
import { expect, test } from "vitest";
import { addressAt, intersect } from "../../../config/spans";
import { minimal, mistakesIn } from "../config/mistakes";

const pools = (entries, more = {}) => ({ network: { metallb: { pools: entries }, ...more } });
const manifests = (entries) => ({ addons: { manifests: entries } });
const router = { address: "192.0.2.1", asn: 64500 };

test.each([
  [pools({ a: "192.0.2.0/28" }), "k3s:network.metallb.pools.a: 192.0.2.0/28 overlaps the node cp1"],
  [pools({ a: "192.0.2.99-192.0.2.100" }, { vip: "192.0.2.100" }), "overlaps the VIP"],
  [pools({ a: "10.43.255.255-10.44.0.5" }), "overlaps k3s:network.serviceCidr"],
  [pools({ a: "192.0.2.200", b: "192.0.2.192/26" }), "overlaps the pool a"],
  [pools({ a: "192.0.2.210-192.0.2.200" }), "must be a range such as"],
  [pools({ a: "2001:db8::/120" }), "is IPv6, which the cluster does not use"],
  [pools({ a: { addresses: "192.0.2.200", announce: "bgp" } }), "needs k3s:network.metallb.peers"],
  [{ network: { metallb: true }, addons: { servicelb: true } }, "cannot be on together with MetalLB"],
  [{ network: { vip: "192.0.2.11" } }, "k3s:network.vip: 192.0.2.11 overlaps the node cp1"],
  [{ network: { vip: "api.example.com" } }, "must be an IPv4 or IPv6 address"],
  [
    { network: { vip: { address: "192.0.2.10", bgp: { asn: 1, peers: { ...router, password: "a:b" } } } } },
    "a colon or a comma",
  ],
  [{ network: { cilium: { hubble: true } } }, "has no effect without k3s:network.cni: cilium"],
  [{ network: { cni: "none", encryption: true } }, "turn encryption on in your own CNI"],
  [{ network: { encryption: true, flannel: { backend: "host-gw" } } }, "does not encrypt"],
  [{ network: { cni: "cilium" }, serverConfig: { "disable-kube-proxy": true } }, "kubeProxyReplacement"],
  [
    { network: { cni: "cilium", cilium: { kubeProxyReplacement: true } }, serverConfig: { "lb-server-port": 7000 } },
    "needs the API at 6444 on every node",
  ],
  [{ network: { podCidr: "fd00:42::/47", serviceCidr: "fd00:43::/112" } }, "use at most a /48"],
  [
    { network: { vip: { address: "192.0.2.10", version: "0.8.10" } } },
    "k3s:network.vip.version: must be v0.9.0 or later",
  ],
  [{ network: { cni: "cilium", cilium: { version: "1.13.9" } } }, "must be 1.14.0 or later"],
  [{ network: { cni: "calico", calico: { version: "3.31.2" } } }, "must be v3.32.0 or later"],
  [{ network: { cni: "calico", calico: { install: "manifest", version: "3.23.0" } } }, "must be v3.24.0 or later"],
  [{ network: { metallb: { version: "0.12.1" } } }, "must be 0.13.2 or later"],
  [{ addons: { olm: { version: "0.16.1" } } }, "must be v0.17.0 or later"],
  [{ dns: { mode: "none", nodeLocal: true } }, "has nothing to forward"],
  [{ dns: { mode: "manual" } }, "k3s:dns.servers: is required"],
  [
    { dns: { mode: "manual", servers: "192.0.2.53", redirects: { "a.test": "192.0.2.80" } } },
    "unless k3s:dns.nodeLocal is on",
  ],
  [{ dns: { mode: "dual", second: { address: "10.43.0.10" } } }, "must be a free address in 10.43.0.0/16"],
  [{ dns: { upstreams: "127.0.0.53" } }, "is a loopback address"],
  [{ dns: { upstreams: "::1" } }, "is a loopback address"],
  [{ dns: { upstreams: "169.254.25.10", nodeLocal: true } }, "queries would loop"],
  [{ dns: { upstreams: ["192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4"] } }, "at most three addresses"],
  [{ dns: { upstreams: "192.0.2.53" }, serverConfig: { "resolv-conf": "/etc/own" } }, "keep one"],
  [
    { dns: { nodeLocal: { address: "10.43.0.53" } }, network: { serviceCidr: "10.44.0.0/16" } },
    "must be in 169.254.0.0/16",
  ],
  [{ dns: { nodeLocal: true }, serverConfig: { "kubelet-arg": "cluster-dns=192.0.2.53" } }, "keep one"],
  [{ dns: { redirects: { local: "192.0.2.80" } } }, "overlaps the cluster's own DNS names"],
  [{ dns: { zones: { "a.test {": "192.0.2.53" } } }, "is not a domain name"],
  [
    { dns: { zones: { "a.test": "192.0.2.53" }, redirects: { "A.test.": "192.0.2.80" } } },
    "is also in k3s:dns.redirects",
  ],
  [
    manifests({ a: { files: "a", dependsOn: "b" }, b: { files: "b", dependsOn: "a" } }),
    "makes a cycle: a needs b needs a",
  ],
  [manifests({ a: {} }), "needs files or objects"],
  [manifests({ a: { files: "a", dependOn: "b" } }), 'did you mean "dependsOn"'],
  [manifests({ a: { files: "a", providesCni: true } }), "needs k3s:network.cni: none"],
  [{ addons: { charts: { a: { chart: "a", repository: "https://example.com" } } } }, "version: is required"],
  [{ addons: { delete: "Namespace/kube-system" } }, "belongs to Kubernetes"],
  [{ addons: { delete: "PersistentVolumeClaim/data" } }, "PersistentVolumeClaim/NAMESPACE/NAME"],
])("%j is one mistake", (config, message) => {
  expect(mistakesIn({ ...minimal, ...config })).toEqual([expect.stringContaining(message)]);
});

test.each([
  { dns: { nodeLocal: "true", mode: "Dual", upstreams: "169.254.169.253" } },
  { dns: { mode: "manual", servers: "10.43.0.53", nodeLocal: true, zones: { "10.in-addr.arpa": "192.0.2.53" } } },
  { network: { metallb: false, cni: "cilium", cilium: { kubeProxyReplacement: true } }, addons: { olm: null } },
  manifests({ a: ["a.yaml", "b.yaml"], b: { mode: "external" } }),
])("%j is valid", (config) => {
  expect(mistakesIn({ ...minimal, ...config })).toEqual([]);
});

test.each(["10.0.0.0/8", "fd00::/64"])("ranges in %s intersect exactly when they share an address", (base) => {
  const span = fc.tuple(fc.nat(600), fc.nat(600)).map((ends) => ends.sort((a, b) => a - b));
  const written = (ends) => ends.map((offset) => addressAt(base, offset)).join("-");
  const agrees = (a, b) => intersect(written(a), written(b)) === Math.max(a[0], b[0]) <= Math.min(a[1], b[1]);
  fc.assert(fc.property(span, span, agrees), { seed: 1 });
});
