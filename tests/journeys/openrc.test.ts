import { flavourSuite } from "./support/flavours";

flavourSuite("OpenRC with BusyBox", { nodes: { server1: { flavour: "openrc+busybox" } }, short: true });
